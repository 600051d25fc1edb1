#include "weir/lower/staging_copy.h"

#include "weir/ir/simplify.h"
#include "weir/ir/widen.h"
#include "weir/lower/kernel.h"

namespace weir {
namespace {

const std::string kElement = "j";

}  // namespace

StagingCopy::StagingCopy(const Staging& staging, const Tiles& pixels, Type type)
    : staging_(staging), pixels_(pixels), type_(type) {}

Expr StagingCopy::row_start() const {
  return staging_.rows.extent == 1 ? 0 : variable(staging_.rows.name) * staging_.padded_span(pixels_.segment.width);
}

// In the widest vectors that fit. The last one overlaps the one before, which is cheaper than a ragged end.
Block StagingCopy::write(int64_t begin, int64_t end, const Expr& value) const {
  const int64_t size = end - begin;
  if (size <= 0) return {};
  const int lanes = size >= type_.lanes ? type_.lanes : size >= type_.lanes / 2 ? type_.lanes / 2 : 1;
  const Expr vector = widen(value, {kElement, lanes});
  const auto store = [&](const Expr& at) {
    return Store{kStaged, {row_start() + at}, substitute(vector, {{kElement, at}})};
  };
  const Loop kind = size / lanes <= 8 ? Loop::unrolled : Loop::serial;
  Block block{For{kElement, 0, size / lanes, {store(variable(kElement) * lanes + begin)}, kind}};
  if (size % lanes != 0) block.emplace_back(store(end - lanes));
  return block;
}

Block StagingCopy::copy(const Ranges& ranges) const {
  const int64_t span = staging_.span(pixels_.segment.width);
  const Expr start = simplify(staging_.start + pixels_.first * staging_.pixel_stride, ranges);
  Index index = staging_.load.args();
  index.back() = start + variable(kElement);
  const Expr element = cast(type_.scalar, with_args(staging_.load, index));
  const Expr fill = simplify(cast(type_.scalar, staging_.fill));

  const Interval starts = bounds(start, ranges);
  const bool inside = staging_.real.contains({starts.min, starts.max + span - 1});
  Block row;
  int64_t end = span;
  if (inside || starts.size() == 1) {
    const int64_t begin = inside ? 0 : std::clamp<int64_t>(staging_.real.min - starts.min, 0, span);
    if (!inside) end = std::clamp<int64_t>(staging_.real.max + 1 - starts.min, begin, span);
    append(row, write(0, begin, fill));
    append(row, write(begin, end, element));
  } else {
    const Expr real = less_equal(staging_.real.min, index.back()) & less_equal(index.back(), staging_.real.max);
    row = loops_over({{kElement, span}},
                     {Store{kStaged, {row_start() + variable(kElement)}, select(real, element, fill)}});
  }
  append(row, write(end, staging_.padded_span(pixels_.segment.width), fill));
  return staging_.rows.extent == 1 ? row : loops_over({staging_.rows}, row);
}

Expr StagingCopy::operands(int pixel) const {
  const Expr position = row_start() + staging_.tap_offset + variable(staging_.run.back().name) * staging_.depth +
                        staging_.pixel_stride * pixel;
  return convert(Op::broadcast, type_, load({type_.scalar, staging_.depth}, kStaged, {position}));
}

}  // namespace weir

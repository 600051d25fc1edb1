#include "weir/ops/slice.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

struct Run {
  Extent first;
  int64_t step = 1;
  Extent count;
};

// Counted from the start of the axis.
Extent unwrapped(Extent position, const Extent& extent) {
  const Interval near = slice_positions(extent);
  position = min(max(position, near.min), near.max);
  if (position.least() >= 0) return position;
  return position.bound() < 0 ? position + extent
                              : Extent(select(less(position.expr(), 0), position + extent, position));
}

// Each end moves only to the edge that leaves something to take, so that a fixed start stays fixed.
Run run_of(const Slice& slice, const Extent& extent) {
  if (slice.step == 0) fail("a slice's step cannot be 0");
  const int64_t longest =
      std::max<int64_t>(extent.bound(), 1);  // Longer steps do the same, and might not fit an index.
  const int64_t step = std::clamp(slice.step, -longest, longest);
  const Extent start = unwrapped(slice.start, extent);
  const Extent end = unwrapped(slice.end, extent);
  const Extent first = step > 0 ? max(start, 0) : min(start, extent - 1);
  const Extent distance = step > 0 ? min(end, extent) - first : first - max(end, -1);
  return {first, step, max(ceil_div(distance, std::abs(step)), 0)};
}

Extents joined_shape(Builder& b, const std::vector<Tensor>& pieces, size_t axis) {
  Extents shape = pieces[0].extents;
  Extent extent = 0;
  for (const Tensor& piece : pieces) {
    require_same_type(pieces[0], piece);
    require_rank(piece, shape.size(), "each operand");
    shape[axis] = piece.extents[axis];
    if (piece.extents != shape) {
      const bool fixed = shape.is_fixed() && piece.extents.is_fixed();
      shape = b.agree(shape, piece.extents,
                      fmt::format("the shapes {} and {} {} along axis {}", pieces[0].extents.text(),
                                  piece.extents.text(), fixed ? "cannot be joined" : "must be the same except", axis));
    }
    if (piece.quantization != pieces[0].quantization) fail("operands with different quantizations are not supported");
    extent = extent + piece.extents[axis];
  }
  shape[axis] = extent;
  return shape;
}

// Element i of pieces that lie end to end from `start`. Halving keeps the selects shallow.
Expr read_joined(std::span<const Tensor> pieces, size_t axis, Index i, const Extent& start) {
  if (pieces.size() == 1) {
    i[axis] = i[axis] - start;
    return pieces[0](i);
  }
  const std::span<const Tensor> front = pieces.first(pieces.size() / 2);
  Extent middle = start;
  for (const Tensor& piece : front) middle = middle + piece.extents[axis];
  return select(less(i[axis], middle), read_joined(front, axis, i, start),
                read_joined(pieces.subspan(front.size()), axis, i, middle));
}

}  // namespace

Tensor slice(Builder& b, const Tensor& x, const std::vector<Slice>& slices) {
  std::vector<Run> runs;
  Extents shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    runs.push_back(run_of(slices[axis], x.extents[axis]));
    shape.push_back(runs.back().count);
  }
  if (shape == x.extents && std::all_of(runs.begin(), runs.end(), [](const Run& run) { return run.step == 1; }))
    return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] * runs[axis].step + runs[axis].first;
    return i;
  });
}

std::vector<Tensor> split(Builder& b, const Tensor& x, size_t axis, const Extents& sizes) {
  const Extent& extent = x.extents[axis];
  const Extent sum = std::accumulate(sizes.begin(), sizes.end(), Extent(0));
  if ((sum.is_fixed() && extent.is_fixed() && sum != extent) ||
      std::ranges::any_of(sizes, [](const Extent& size) { return size.bound() < 0; })) {
    fail("an axis of {} cannot be split into [{}]", extent, fmt::join(sizes, ", "));
  }
  b.agree(sum, extent, fmt::format("the sizes [{}] must add up to {}", fmt::join(sizes, ", "), extent));
  std::vector<Tensor> pieces;
  Extents shape = x.extents;
  Extent start = 0;
  for (const Extent& size : sizes) {
    shape[axis] = size;
    const auto source = [&](Index i) {
      i[axis] = i[axis] + start;
      return start.bound() + size.bound() > extent.bound() ? within_bounds(x, i) : i;
    };
    pieces.push_back(size == extent ? x : rearrange(b, x, shape, source));
    if (size.least() < 0) require_index(b, size, 0, "the size of each piece");
    start = start + size;
  }
  return pieces;
}

Tensor concatenate(Builder& b, const std::vector<Tensor>& pieces, int64_t axis) {
  if (pieces.empty()) fail("there is nothing to join");
  const size_t along = axis_in(axis, pieces[0].rank());
  const Extents shape = joined_shape(b, pieces, along);
  std::vector<Tensor> filled = pieces;
  std::erase_if(filled, [&](const Tensor& piece) { return piece.extents[along] == 0; });
  if (filled.size() <= 1) return filled.empty() ? pieces[0] : filled[0];
  Tensor result = b.map(shape, [&](const Index& i) { return read_joined(filled, along, i, 0); });
  result.quantization = pieces[0].quantization;
  return result;
}

}  // namespace weir::ops

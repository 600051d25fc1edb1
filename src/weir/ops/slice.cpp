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
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;
};

Run run_of(const Slice& slice, int64_t extent) {
  if (slice.step == 0) fail("a slice's step cannot be 0");
  const int64_t edge = slice.step < 0 ? -1 : 0;
  const auto place = [&](int64_t at) { return std::clamp(at < 0 ? at + extent : at, edge, extent + edge); };
  const int64_t longest = std::max<int64_t>(extent, 1);  // Longer steps do the same, and might not fit an index.
  const int64_t step = std::clamp(slice.step, -longest, longest);
  return {place(slice.start), step, std::max<int64_t>(ceil_div(place(slice.end) - place(slice.start), step), 0)};
}

Shape joined_shape(const std::vector<Tensor>& pieces, size_t axis) {
  Shape shape = pieces[0].shape;
  int64_t extent = 0;
  for (const Tensor& piece : pieces) {
    require_same_type(pieces[0], piece);
    require_rank(piece, shape.size(), "each operand");
    shape[axis] = piece.shape[axis];
    if (piece.shape != shape) {
      fail("the shapes {} and {} cannot be joined along axis {}", shape_text(pieces[0].shape), shape_text(piece.shape),
           axis);
    }
    if (piece.quantization != pieces[0].quantization) fail("operands with different quantizations are not supported");
    extent = checked_add(extent, piece.shape[axis]);
  }
  shape[axis] = extent;
  return shape;
}

// Element i of pieces that lie end to end from `start`. Halving keeps the selects shallow.
Expr read_joined(std::span<const Tensor> pieces, size_t axis, Index i, int64_t start) {
  if (pieces.size() == 1) {
    i[axis] = i[axis] - start;
    return pieces[0](i);
  }
  const std::span<const Tensor> front = pieces.first(pieces.size() / 2);
  int64_t middle = start;
  for (const Tensor& piece : front) middle += piece.shape[axis];
  return select(less(i[axis], middle), read_joined(front, axis, i, start),
                read_joined(pieces.subspan(front.size()), axis, i, middle));
}

}  // namespace

Tensor slice(Builder& b, const Tensor& x, const std::vector<Slice>& slices) {
  std::vector<Run> runs;
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    runs.push_back(run_of(slices[axis], x.shape[axis]));
    shape.push_back(runs.back().count);
  }
  if (shape == x.shape && std::all_of(runs.begin(), runs.end(), [](const Run& run) { return run.step == 1; })) return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] * runs[axis].step + runs[axis].first;
    return i;
  });
}

std::vector<Tensor> split(Builder& b, const Tensor& x, size_t axis, const std::vector<int64_t>& sizes) {
  if (std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add) != x.shape[axis] ||
      std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; })) {
    fail("an axis of {} cannot be split into [{}]", x.shape[axis], fmt::join(sizes, ", "));
  }
  std::vector<Tensor> pieces;
  std::vector<Slice> slices(x.rank());
  int64_t start = 0;
  for (const int64_t size : sizes) {
    slices[axis] = {start, start + size};
    pieces.push_back(slice(b, x, slices));
    start += size;
  }
  return pieces;
}

Tensor concatenate(Builder& b, const std::vector<Tensor>& pieces, int64_t axis) {
  if (pieces.empty()) fail("there is nothing to join");
  const size_t along = axis_in(axis, pieces[0].rank());
  const Shape shape = joined_shape(pieces, along);
  std::vector<Tensor> filled = pieces;
  std::erase_if(filled, [&](const Tensor& piece) { return piece.shape[along] == 0; });
  if (filled.size() <= 1) return filled.empty() ? pieces[0] : filled[0];
  Tensor result = b.map(shape, [&](const Index& i) { return read_joined(filled, along, i, 0); });
  result.quantization = pieces[0].quantization;
  return result;
}

}  // namespace weir::ops

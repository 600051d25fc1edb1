// TFLite's slices, whose positions may be constants, follow from sizes, or come from data.
#include <algorithm>

#include "weir/import/tflite/lists.h"
#include "weir/ops/checks.h"
#include "weir/ops/dynamic_slice.h"
#include "weir/ops/gather.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

// As a scalar. Some of a list's values may be known although others come from data.
Tensor listed(Node& node, size_t input, size_t k) {
  const Tensor& list = node.input(input);
  ops::require_integer(list, "the positions");
  return node.builder.map({}, [&](const Index&) { return list(list.extents.unflatten(static_cast<int64_t>(k))); });
}

Extent listed_extent(Node& node, size_t input, size_t k, Interval range) {
  if (node.input(input).data) return node.integers_input(input)[k];
  return node.builder.as_extents(listed(node, input, k), range)[0];
}

// One more than the axis holds, so that a slice that leaves it is still seen to.
Interval slice_reach(const Extent& extent) { return {-2, extent.bound() + 1}; }

// A size of -1 reaches the end.
Extent slice_size(Node& node, size_t axis) {
  const Extent& extent = node.input(0).extents[axis];
  Extent size = listed_extent(node, 2, axis, slice_reach(extent));
  if (size.least() > -1 || size.bound() < -1) return size;
  const Extent rest = extent - listed_extent(node, 1, axis, slice_reach(extent));
  return size.is_fixed() ? rest : Extent(select(equal(size.expr(), -1), rest, size));
}

Tensors slice(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  if (node.input(1).extents.product() != x.rank() || node.input(2).extents.product() != x.rank())
    fail("it needs a start and a size for each axis");
  Extents sizes;
  for (size_t axis = 0; axis < x.rank(); ++axis) sizes.push_back(slice_size(node, axis));
  const auto is_measured = [](const Extent& size) { return depends_on_data(size.expr()); };
  if (!b.follows_from_sizes(node.input(1)) && std::ranges::none_of(sizes, is_measured))
    return {ops::dynamic_slice(b, x, node.input(1), sizes)};

  Index starts;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent start = listed_extent(node, 1, axis, slice_reach(x.extents[axis]));
    for (const Extent& room : {start, sizes[axis], x.extents[axis] - start - sizes[axis]}) {
      if (room.bound() < 0) fail("the slice leaves axis {}", axis);
      if (room.least() < 0) b.require(less_equal(0, room), fmt::format("the slice must stay inside axis {}", axis));
    }
    sizes[axis] = min(max(sizes[axis], 0), x.extents[axis].bound());
    starts.emplace_back(start);
  }
  if (sizes == x.extents) return {x};
  return {ops::rearrange(b, x, sizes, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] + starts[axis];
    return i;
  })};
}

bool has_bit(int32_t mask, size_t bit) { return bit < 32 && ((mask >> bit) & 1) != 0; }

// The start as an index on the axis, or just beside it.
Extent first_taken(const ops::Slice& slice, const Extent& extent) {
  const Interval near = ops::slice_positions(extent);
  const Extent start = min(max(slice.start, near.min), near.max);
  const Extent unwrapped(select(less(start.expr(), 0), start + extent, start));
  const int edge = slice.step > 0 ? 0 : -1;
  return min(max(unwrapped, edge), extent + edge);
}

// The k-th subscript, with the ends that the masks leave open. With `offset`, the end counts from the start.
ops::Slice subscript(Node& node, const schema::StridedSliceOptionsT& options, size_t k, const Extent& extent) {
  ops::Slice slice{.step = node.integers_input(3)[k]};
  const bool forward = slice.step > 0;
  const Interval near = ops::slice_positions(extent);
  slice.start = has_bit(options.begin_mask, k) ? Extent(forward ? 0 : -1) : listed_extent(node, 1, k, near);
  if (has_bit(options.end_mask, k)) {
    slice.end = forward ? INT32_MAX : INT32_MIN;
  } else if (options.offset) {
    const Extent length = min(max(listed_extent(node, 2, k, near), near.min), near.max);
    const Extent end = first_taken(slice, extent) + length;
    slice.end = Extent(select(less(end.expr(), 0), Expr(near.min), end));
  } else {
    slice.end = listed_extent(node, 2, k, near);
  }
  return slice;
}

// What the subscripts ask of each axis.
struct Subscripts {
  std::vector<ops::Slice> slices;
  std::map<size_t, Tensor> picks;  // An axis is taken whole, and then this scalar picks from it.
  std::vector<int64_t> dropped;    // axes that are sliced to one element, counted without those that are picked from
};

void add_index(Node& node, const schema::StridedSliceOptionsT& options, size_t k, const Extent& extent,
               Subscripts& all) {
  const Array edge = Array::of_integers(Scalar::i32, {}, {node.integers_input(3)[k] > 0 ? 0 : -1});
  const Tensor index = has_bit(options.begin_mask, k) ? node.builder.constant(edge) : listed(node, 1, k);
  if (!index.data || !extent.is_fixed()) {
    all.picks[all.slices.size()] = index;
    all.slices.emplace_back();
    return;
  }
  const int64_t start = index.data->integers()[0];
  all.dropped.push_back(std::ssize(all.slices) - std::ssize(all.picks));
  all.slices.push_back({start, start == -1 ? INT32_MAX : checked_add(start, 1)});
}

// Python's x[a:b:c, ..., None, i]: the masks say which kind each subscript is.
Tensors strided_slice(Node& node) {
  Builder& b = node.builder;
  const auto options = node.options<schema::StridedSliceOptionsT>();
  const size_t count = node.integers_input(3).size();
  if (node.input(1).extents.product() != count || node.input(2).extents.product() != count)
    fail("its begin, end and strides differ in length");

  // A new axis is one that the input is given first, and that is then taken whole.
  Tensor x = node.input(0);
  Subscripts all;
  for (size_t k = 0; k < count; ++k) {
    if (has_bit(options.ellipsis_mask, k)) {
      size_t later = 0;
      for (size_t j = k + 1; j < count; ++j) later += has_bit(options.new_axis_mask, j) ? 0 : 1;
      while (all.slices.size() + later < x.rank()) all.slices.emplace_back();
    } else if (has_bit(options.new_axis_mask, k)) {
      x = ops::unsqueeze(b, x, {std::ssize(all.slices)});
      all.slices.emplace_back();
    } else if (all.slices.size() >= x.rank()) {
      fail("it has more subscripts than the input has axes");
    } else if (has_bit(options.shrink_axis_mask, k)) {
      add_index(node, options, k, x.extents[all.slices.size()], all);
    } else {
      all.slices.push_back(subscript(node, options, k, x.extents[all.slices.size()]));
    }
  }
  all.slices.resize(x.rank());
  x = ops::slice(b, x, all.slices);
  for (auto pick = all.picks.rbegin(); pick != all.picks.rend(); ++pick)
    x = ops::gather(b, x, pick->first, pick->second);
  return {all.dropped.empty() ? x : ops::squeeze(b, x, all.dropped)};
}

// For a scalar in place of the corner, see list_updates.h.
Tensors dynamic_update(Node& node) {
  if (node.input(2).rank() == 0) return {with_row(node.builder, node.input(0), node.input(2), node.input(1))};
  return {ops::dynamic_update(node.builder, node.input(0), node.input(1), node.input(2))};
}

constexpr Operator kSliceOperators[] = {
    {"DYNAMIC_UPDATE_SLICE", dynamic_update},
    {"SLICE", slice, Complex::moved},
    {"STRIDED_SLICE", strided_slice, Complex::moved},
};

}  // namespace

std::span<const Operator> slice_operators() { return kSliceOperators; }

}  // namespace weir::tflite

// ONNX's operators that move or pick elements.
#include <algorithm>

#include "weir/import/onnx/arrays.h"
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/packing.h"
#include "weir/ops/pad.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// An extent of 0 copies the input's. An open one stands for itself, also in a run in which it is 0.
Tensors reshape(Node& node) {
  const Tensor& x = node.input(0);
  Extents shape = node.extents_input(1);
  if (!node.flag("allowzero")) {
    for (size_t axis = 0; axis < std::min(shape.size(), x.rank()); ++axis) {
      if (shape[axis] == 0) shape[axis] = x.extents[axis];
    }
  }
  return {ops::reshape(node.builder, x, shape)};
}

Tensors flatten_to_matrix(Node& node) {
  const Extents& shape = node.input(0).extents;
  const int64_t axis = node.integer("axis", 1);
  const auto cut =
      shape.begin() + (axis == std::ssize(shape) ? axis : static_cast<int64_t>(ops::axis_in(axis, shape.size())));
  return {ops::reshape(node.builder, node.input(0),
                       {Extents(shape.begin(), cut).product(), Extents(cut, shape.end()).product()})};
}

Tensors squeeze(Node& node) {
  return {ops::squeeze(node.builder, node.input(0), node.integers_or_input("axes", 13, 1))};
}

Tensors unsqueeze(Node& node) {
  return {ops::unsqueeze(node.builder, node.input(0), node.integers_or_input("axes", 13, 1))};
}

Tensors transpose(Node& node) {
  std::vector<int64_t> order = node.integers("perm");
  if (order.empty()) {
    for (int64_t axis = std::ssize(node.input(0).extents); axis-- > 0;) order.push_back(axis);
  }
  return {ops::transpose(node.builder, node.input(0), order)};
}

Tensors expand(Node& node) { return {ops::expand(node.builder, node.input(0), node.extents_input(1))}; }
Tensors tile(Node& node) { return {ops::tile(node.builder, node.input(0), node.extents_input(1))}; }
Tensors concat(Node& node) { return {ops::concatenate(node.builder, node.all_inputs(), node.integer("axis"))}; }

Tensors gather(Node& node) {
  const size_t axis = ops::axis_in(node.integer("axis", 0), node.input(0).rank());
  return {ops::gather(node.builder, node.input(0), axis, node.input(1))};
}

Tensors gather_elements(Node& node) {
  const size_t axis = ops::axis_in(node.integer("axis", 0), node.input(0).rank());
  return {ops::gather_elements(node.builder, node.input(0), axis, node.input(1))};
}

Tensors gather_nd(Node& node) {
  const int64_t batch_rank = node.integer("batch_dims", 0);
  ops::require_index(batch_rank, 0, "batch_dims");
  return {ops::gather_nd(node.builder, node.input(0), node.input(1), static_cast<size_t>(batch_rank))};
}

// Indices and depth may be of any type. Since version 11, a negative index counts from the end.
Tensors one_hot(Node& node) {
  Builder& b = node.builder;
  const Tensor count = ops::cast_to(b, node.input(1), Scalar::i64);
  if (count.extents.product() != 1) fail("the depth must be one value");
  const Extent depth = node.extents_from(count, 1)[0];
  const Tensor indices = ops::unary(b, ops::cast_to(b, node.input(0), Scalar::i64), [&](const Expr& index) {
    return node.opset < 11 ? index : select(less(index, 0), index + depth, index);
  });
  const Tensors values = ops::split(b, ops::reshape(b, node.input(2), {2}), 0, {1, 1});
  return {ops::one_hot(b, indices,
                       {ops::axis_in(node.integer("axis", -1), indices.rank() + 1), depth, values[1], values[0]})};
}

Tensors reverse_sequence(Node& node) {
  const Tensor& x = node.input(0);
  return {ops::reverse_sequences(node.builder, x, ops::axis_in(node.integer("time_axis", 0), x.rank()),
                                 ops::axis_in(node.integer("batch_axis", 1), x.rank()), node.input(1))};
}

Tensors triangle(Node& node) {
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 2, "the input");
  const Expr diagonal = node.has_input(1) ? saturate(Scalar::i32, ops::only_element(node.input(1))) : Expr(0);
  const bool upper = node.flag("upper", true);
  return {node.builder.map(x.extents, [&](const Index& i) {
    const Expr offset = i[x.rank() - 1] - i[x.rank() - 2];
    return select(upper ? less_equal(diagonal, offset) : less_equal(offset, diagonal), x(i), 0);
  })};
}

// Without sizes, the pieces are equal but for a shorter last one.
Tensors split(Node& node) {
  const Tensor& x = node.input(0);
  const size_t axis = ops::axis_in(node.integer("axis", 0), x.rank());
  const auto count = static_cast<int64_t>(node.output_count);
  Extents sizes = node.extents_or_input("split", 13, 1, Interval{0, x.extents[axis].bound()});
  if (sizes.empty()) {
    sizes.assign(node.output_count, ceil_div(x.extents[axis], count));
    sizes.back() = x.extents[axis] - sizes[0] * (count - 1);
  }
  if (std::ssize(sizes) != count || node.integer("num_outputs", count) != count) {
    fail("it has {} outputs, but asks for another number of pieces", count);
  }
  return ops::split(node.builder, x, axis, sizes);
}

// The axes that a list of `count` values is for. If none are named, they are the first ones.
std::vector<size_t> listed_axes(const std::vector<int64_t>& named, size_t count, size_t rank) {
  if (named.empty() ? count > rank : ops::axes_in(named, rank).size() != count || named.size() != count) {
    fail("it has values for {} axes, which does not suit its list of axes or an input of rank {}", count, rank);
  }
  std::vector<size_t> axes = ops::axes_from(0, count);
  for (size_t k = 0; k < named.size(); ++k) axes[k] = ops::axis_in(named[k], rank);
  return axes;
}

Tensors slice(Node& node) {
  const Tensor& x = node.input(0);
  Extent longest = 0;
  for (const int64_t bound : x.extents.bounds()) longest = max(longest, bound);
  const Extents starts = node.extents_or_input("starts", 10, 1, ops::slice_positions(longest));
  const Extents ends = node.extents_or_input("ends", 10, 2, ops::slice_positions(longest));
  const std::vector<size_t> axes = listed_axes(node.integers_or_input("axes", 10, 3), starts.size(), x.rank());
  const Shape steps = node.has_input(4) ? node.integers_input(4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size())
    fail("its starts, ends and steps differ in length");
  std::vector<ops::Slice> slices(x.rank());
  for (size_t k = 0; k < axes.size(); ++k) {
    // Unlike Python's, a backward slice that starts before the axis still takes its first element.
    // To onnxruntime, the largest end is the axis's far edge in either direction.
    const bool open = steps[k] < 0 && (ends[k] == INT32_MAX || ends[k] == INT64_MAX);
    const Extent start = steps[k] < 0 ? max(starts[k], -x.extents[axes[k]]) : starts[k];
    slices[axes[k]] = {start, open ? Extent(INT64_MIN) : ends[k], steps[k]};
  }
  return {ops::slice(node.builder, x, slices)};
}

std::optional<Tensor> pad_value(Node& node) {
  if (node.opset < 11) return node.builder.constant(Array::of_reals(node.input(0).type, {}, {node.real("value", 0)}));
  return node.optional_input(2);
}

Tensors pad(Node& node) {
  const Tensor& x = node.input(0);
  const Extents pads = node.extents_or_input("pads", 11, 1);
  const Shape named = node.has_input(3) ? node.integers_input(3) : Shape{};
  const size_t count = named.empty() ? x.rank() : named.size();
  if (pads.size() != 2 * count) fail("the padding must have two amounts for each of {} axes", count);
  const auto border = node.choice<ops::Border>("mode", {{"constant", ops::Border::constant},
                                                        {"edge", ops::Border::edge},
                                                        {"reflect", ops::Border::reflect},
                                                        {"wrap", ops::Border::wrap}});
  ops::Pad amounts{Extents(x.rank()), Extents(x.rank()), border, pad_value(node)};
  const std::vector<size_t> axes = listed_axes(named, count, x.rank());
  for (size_t k = 0; k < count; ++k) {
    amounts.before[axes[k]] = pads[k];
    amounts.after[axes[k]] = pads[count + k];
  }
  return {ops::pad(node.builder, x, amounts)};
}

// Of an odd difference, the greater part is at the end.
Tensors center_crop_or_pad(Node& node) {
  const Tensor& x = node.input(0);
  const Extents extents = node.extents_input(1);
  const std::vector<size_t> axes = listed_axes(node.integers("axes"), extents.size(), x.rank());
  ops::Pad amounts{Extents(x.rank()), Extents(x.rank())};
  for (size_t k = 0; k < axes.size(); ++k) {
    ops::require_index(node.builder, extents[k], 0, "an extent");
    const Extent growth = extents[k] - x.extents[axes[k]];
    amounts.before[axes[k]] = max(growth, 0) / 2 - max(-growth, 0) / 2;
    amounts.after[axes[k]] = growth - amounts.before[axes[k]];
  }
  return {ops::pad(node.builder, x, amounts)};
}

template <Tensor (*move)(Builder&, const Tensor&, ops::Layout, int64_t, ops::BlockOrder)>
Tensors move_blocks(Node& node) {
  const auto order = node.choice<ops::BlockOrder>(
      "mode", {{"DCR", ops::BlockOrder::block_first}, {"CRD", ops::BlockOrder::block_last}});
  return {move(node.builder, node.input(0), ops::Layout::channels_first, node.integer("blocksize"), order)};
}

ops::Codes codes_of(Node& node) {
  const size_t axis = ops::axis_in(node.integer("axis", -1), node.input(0).rank());
  const std::optional<int64_t> bits = node.find<int64_t>("bits");
  if (!bits) return {axis, node.integer("radix"), node.integer("group_size")};
  if (*bits < 1 || *bits > 8) fail("bits cannot be {}", *bits);
  return {axis, int64_t{1} << *bits};
}

Tensors pack(Node& node) {
  const std::optional<int64_t> word = node.find<int64_t>("output_type");
  return {ops::pack_codes(node.builder, node.input(0), codes_of(node), word ? scalar_of(*word) : Scalar::u8)};
}

Tensors unpack(Node& node) {
  return {ops::unpack_codes(node.builder, node.input(0), codes_of(node), node.integer_input(1))};
}

constexpr Operator kMovementOperators[] = {
    {"CenterCropPad", center_crop_or_pad, Halves::stored},
    {"Concat", concat, Halves::stored},
    {"DepthToSpace", move_blocks<ops::depth_to_space>, Halves::stored},
    {"Expand", expand, Halves::stored},
    {"Flatten", flatten_to_matrix, Halves::stored},
    {"Gather", gather, Halves::stored},
    {"GatherElements", gather_elements, Halves::stored},
    {"GatherND", gather_nd, Halves::stored},
    {"OneHot", one_hot, Halves::stored},
    {"Pack", pack},
    {"Pad", pad, Halves::stored},
    {"Reshape", reshape, Halves::stored},
    {"ReverseSequence", reverse_sequence, Halves::stored},
    {"Slice", slice, Halves::stored},
    {"SpaceToDepth", move_blocks<ops::space_to_depth>, Halves::stored},
    {"Split", split, Halves::stored},
    {"Squeeze", squeeze, Halves::stored},
    {"Tile", tile, Halves::stored},
    {"Transpose", transpose, Halves::stored},
    {"Trilu", triangle, Halves::stored},
    {"Unpack", unpack},
    {"Unsqueeze", unsqueeze, Halves::stored},
};

}  // namespace

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace weir::onnx

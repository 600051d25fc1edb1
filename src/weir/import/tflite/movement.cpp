// TFLite's operators that rearrange, pad, join and split tensors.
#include <algorithm>
#include <cmath>

#include "weir/import/tflite/node.h"
#include "weir/ops/batch_blocks.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/lookup.h"
#include "weir/ops/pad.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

std::vector<int64_t> widened(const std::vector<int32_t>& values) { return {values.begin(), values.end()}; }

Tensors reshape(Node& node) {
  if (node.has_input(1) && node.input(1).rank() == 1) {
    return {ops::reshape(node.builder, node.input(0), node.extents_input(1))};
  }
  const Shape extents = widened(node.options<schema::ReshapeOptionsT>().shape);
  return {ops::reshape(node.builder, node.input(0), extents == Shape{0} ? Shape{} : extents)};  // Old files' scalar.
}

Tensors squeeze(Node& node) {
  return {ops::squeeze(node.builder, node.input(0), widened(node.options<schema::SqueezeOptionsT>().axes))};
}

Tensors expand_dims(Node& node) { return {ops::unsqueeze(node.builder, node.input(0), {node.integer_input(1)})}; }
Tensors transpose(Node& node) { return {ops::transpose(node.builder, node.input(0), node.integers_input(1))}; }
Tensors tile(Node& node) { return {ops::tile(node.builder, node.input(0), node.extents_input(1))}; }
Tensors reverse(Node& node) { return {ops::reverse(node.builder, node.input(0), node.integers_input(1))}; }

Tensors broadcast_to(Node& node) {
  const Tensor& x = node.input(0);
  const Extents shape = node.extents_input(1);
  if (x.extents.is_fixed() && shape.is_fixed()) ops::require_broadcasts_to(node.builder, x, shape);
  return {ops::conformed(node.builder, ops::expand(node.builder, x, shape), shape, "the broadcast input")};
}

Tensors depth_to_space(Node& node) {
  return {ops::depth_to_space(node.builder, node.input(0), ops::Layout::channels_last,
                              node.options<schema::DepthToSpaceOptionsT>().block, ops::BlockOrder::block_first)};
}

Tensors space_to_depth(Node& node) {
  return {ops::space_to_depth(node.builder, node.input(0), ops::Layout::channels_last,
                              node.options<schema::SpaceToDepthOptionsT>().block)};
}

// The input has a row for each of `count` axes from `first` on, with an amount for before and one for after.
ops::Pad amounts_of(Node& node, size_t input, size_t first, size_t count) {
  ops::require_shape(node.input(input), {count, 2}, "the padding");
  ops::require_rank_at_least(node.input(0), first + count, "the input");
  ops::Pad amounts{Extents(node.input(0).rank()), Extents(node.input(0).rank())};
  const Extents pairs = node.extents_input(input);
  for (size_t k = 0; k < pairs.size(); ++k) (k % 2 == 0 ? amounts.before : amounts.after)[first + k / 2] = pairs[k];
  return amounts;
}

Tensors space_to_batch(Node& node) {
  const Shape block = node.integers_input(1);
  const Tensor padded = ops::pad(node.builder, node.input(0), amounts_of(node, 2, 1, block.size()));
  return {ops::space_to_batch(node.builder, padded, block)};
}

Tensors batch_to_space(Node& node) {
  const Shape block = node.integers_input(1);
  ops::Pad crops = amounts_of(node, 2, 1, block.size());
  for (Extents* side : {&crops.before, &crops.after}) {
    for (Extent& amount : *side) amount = -amount;
  }
  return {ops::pad(node.builder, ops::batch_to_space(node.builder, node.input(0), block), crops)};
}

Tensors pad(Node& node) {
  ops::Pad amounts = amounts_of(node, 1, 0, node.input(0).rank());
  amounts.fill = node.optional_input(2);
  return {ops::pad(node.builder, node.input(0), amounts)};
}

// TensorFlow mirrors an axis only once, so a run in which one is too short for its padding has no answer.
Tensors mirror_pad(Node& node) {
  const Tensor& x = node.input(0);
  const bool reflect = node.options<schema::MirrorPadOptionsT>().mode == schema::Mirror::REFLECT;
  ops::Pad amounts = amounts_of(node, 1, 0, x.rank());
  amounts.border = reflect ? ops::Border::reflect : ops::Border::symmetric;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent widest = max(amounts.before[axis], amounts.after[axis]);
    const Extent room = x.extents[axis] - (reflect ? 1 : 0) - widest;
    if (widest != 0 && !room.is_fixed())
      node.builder.require(less_equal(0, room), fmt::format("axis {} must be long enough to mirror", axis));
  }
  return {ops::pad(node.builder, x, amounts)};
}

// Pieces of int8 have no quantizations of their own. The reference kernel copies int16, and rescales uint8 in floats.
Tensor at_output_scale(Node& node, const Tensor& piece) {
  if (!piece.quantization || (piece.type != Scalar::u8 && piece.type != Scalar::i16)) return piece;
  if (piece.type == Scalar::i16 || ops::affine_of(piece) == node.output_affine()) {
    return ops::with_affine(piece, node.output_affine());
  }
  const ops::Affine input = ops::affine_of(piece);
  const float ratio = input.scale * (1 / node.output_affine().scale);
  const auto scaled = [&](int64_t stored) { return static_cast<float>(stored) * ratio; };
  return ops::lookup(node.builder, piece, node.output_affine(), [&](int32_t steps) {
    return std::llround(std::fmin(std::fmax(scaled(steps + input.zero_point) - scaled(input.zero_point), -256), 256));
  });
}

Tensors join(Node& node, Tensors pieces, int64_t axis) {
  for (Tensor& piece : pieces) piece = at_output_scale(node, piece);
  const Tensor joined = ops::concatenate(node.builder, pieces, axis);
  if (joined.quantization && node.is_quantized() && ops::affine_of(joined) != node.output_affine()) {
    fail("a result with another quantization than its operands is not supported");
  }
  return {joined};
}

Tensors concatenation(Node& node) {
  const auto options = node.options<schema::ConcatenationOptionsT>();
  if (options.activation != schema::Activation::NONE) fail("a fused activation is not supported");
  return join(node, node.all_inputs(), options.axis);
}

Tensors pack(Node& node) {
  const int64_t axis = node.options<schema::PackOptionsT>().axis;
  Tensors pieces = node.all_inputs();
  for (Tensor& piece : pieces) piece = ops::unsqueeze(node.builder, piece, {axis});
  return join(node, std::move(pieces), axis);
}

Tensors split_evenly(Node& node, const Tensor& x, int64_t axis) {
  if (node.output_count() == 0) fail("it has no outputs");
  const size_t along = ops::axis_in(axis, x.rank());
  const Extent size = x.extents[along] / node.output_count();
  return ops::split(node.builder, x, along, Extents(node.output_count(), size));
}

Tensors split(Node& node) { return split_evenly(node, node.input(1), node.integer_input(0)); }

Tensors unpack(Node& node) {
  const int64_t axis = node.options<schema::UnpackOptionsT>().axis;
  Tensors pieces = split_evenly(node, node.input(0), axis);
  for (Tensor& piece : pieces) piece = ops::squeeze(node.builder, piece, {axis});
  return pieces;
}

// One size may be -1, for what is left.
Tensors split_by_sizes(Node& node) {
  const Tensor& x = node.input(0);
  const size_t axis = ops::axis_in(node.integer_input(2), x.rank());
  Extents sizes = node.extents_input(1, Interval{-2, x.extents[axis].bound() + 1});
  Extent left = x.extents[axis];
  for (const Extent& size : sizes) left = left - max(size, 0);
  for (Extent& size : sizes) {
    if (size.least() < 0) size = size == -1 ? left : Extent(select(equal(size.expr(), -1), left, size));
  }
  return ops::split(node.builder, x, axis, sizes);
}

constexpr Operator kMovementOperators[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {"BROADCAST_TO", broadcast_to},
    {"CONCATENATION", concatenation},
    {"DEPTH_TO_SPACE", depth_to_space},
    {"EXPAND_DIMS", expand_dims, Complex::moved},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", pad},
    {"PADV2", pad},
    {"RESHAPE", reshape, Complex::moved},
    {"REVERSE_V2", reverse},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"SPACE_TO_DEPTH", space_to_depth},
    {"SPLIT", split},
    {"SPLIT_V", split_by_sizes},
    {"SQUEEZE", squeeze, Complex::moved},
    {"TILE", tile},
    {"TRANSPOSE", transpose, Complex::moved},
    {"UNPACK", unpack},
};

}  // namespace

std::span<const Operator> movement_operators() { return kMovementOperators; }

}  // namespace weir::tflite

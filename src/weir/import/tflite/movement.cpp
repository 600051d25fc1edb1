// TFLite's operators that move, pick or resample elements.
#include <cmath>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/pad.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/resize.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

std::vector<int64_t> widened(const std::vector<int32_t>& values) { return {values.begin(), values.end()}; }

Tensors shape(Node& node) {
  const Shape& extents = node.input(0).shape;
  return {node.builder.constant(Array::of_integers(node.output_type(), {std::ssize(extents)}, extents))};
}

Tensors reshape(Node& node) {
  if (node.has_input(1) && node.input(1).rank() == 1) {
    return {ops::reshape(node.builder, node.input(0), node.integers_input(1))};
  }
  const Shape extents = widened(node.options<schema::ReshapeOptionsT>().shape);
  return {ops::reshape(node.builder, node.input(0), extents == Shape{0} ? Shape{} : extents)};  // Old files' scalar.
}

Tensors squeeze(Node& node) {
  return {ops::squeeze(node.builder, node.input(0), widened(node.options<schema::SqueezeOptionsT>().axes))};
}

Tensors expand_dims(Node& node) { return {ops::unsqueeze(node.builder, node.input(0), {node.integer_input(1)})}; }
Tensors transpose(Node& node) { return {ops::transpose(node.builder, node.input(0), node.integers_input(1))}; }
Tensors tile(Node& node) { return {ops::tile(node.builder, node.input(0), node.integers_input(1))}; }

Tensors depth_to_space(Node& node) {
  return {ops::depth_to_space(node.builder, node.input(0), ops::Layout::channels_last,
                              node.options<schema::DepthToSpaceOptionsT>().block, ops::BlockOrder::block_first)};
}

Tensors space_to_depth(Node& node) {
  return {ops::space_to_depth(node.builder, node.input(0), ops::Layout::channels_last,
                              node.options<schema::SpaceToDepthOptionsT>().block)};
}

Tensors pad_with(Node& node, ops::Border border, std::optional<Tensor> fill) {
  ops::require_shape(node.input(1), {std::ssize(node.input(0).shape), 2}, "the padding");
  ops::Pad amounts{.border = border, .fill = std::move(fill)};
  const std::vector<int64_t> pairs = node.integers_input(1);
  for (size_t k = 0; k < pairs.size(); ++k) (k % 2 == 0 ? amounts.before : amounts.after).push_back(pairs[k]);
  return {ops::pad(node.builder, node.input(0), amounts)};
}

Tensors pad(Node& node) { return pad_with(node, ops::Border::constant, node.optional_input(2)); }

Tensors mirror_pad(Node& node) {
  const bool reflect = node.options<schema::MirrorPadOptionsT>().mode == schema::Mirror::REFLECT;
  return pad_with(node, reflect ? ops::Border::reflect : ops::Border::symmetric, std::nullopt);
}

Tensors join(Node& node, const Tensors& pieces, int64_t axis) {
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
  return join(node, pieces, axis);
}

Tensors split_evenly(Node& node, const Tensor& x, int64_t axis) {
  const size_t along = ops::axis_in(axis, x.rank());
  const int64_t size = x.shape[along] / static_cast<int64_t>(node.output_count());
  return ops::split(node.builder, x, along, Shape(node.output_count(), size));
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
  Shape sizes = node.integers_input(1);
  int64_t left = x.shape[axis];
  for (const int64_t size : sizes) left = checked_add(left, -std::max<int64_t>(size, 0));
  std::replace(sizes.begin(), sizes.end(), int64_t{-1}, left);
  return ops::split(node.builder, x, axis, sizes);
}

// A size of -1 reaches the end.
Tensors slice(Node& node) {
  const Tensor& x = node.input(0);
  const Shape starts = node.integers_input(1);
  const Shape sizes = node.integers_input(2);
  if (starts.size() != x.rank() || sizes.size() != x.rank()) fail("it needs a start and a size for each axis");
  std::vector<ops::Slice> slices;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t end = sizes[axis] == -1 ? x.shape[axis] : checked_add(starts[axis], sizes[axis]);
    if (starts[axis] < 0 || end < starts[axis] || end > x.shape[axis]) fail("the slice leaves axis {}", axis);
    slices.push_back({starts[axis], end});
  }
  return {ops::slice(node.builder, x, slices)};
}

bool has_bit(int32_t mask, size_t bit) { return bit < 32 && ((mask >> bit) & 1) != 0; }

// The k-th subscript, with the ends that the masks leave open.
ops::Slice subscript(const schema::StridedSliceOptionsT& options, size_t k, ops::Slice given) {
  const bool forward = given.step > 0;
  if (has_bit(options.begin_mask, k)) given.start = forward ? 0 : -1;
  if (has_bit(options.end_mask, k)) given.end = forward ? INT32_MAX : INT32_MIN;
  if (!has_bit(options.shrink_axis_mask, k)) return given;
  return {given.start, given.start == -1 ? INT32_MAX : checked_add(given.start, 1)};
}

// Python's x[a:b:c, ..., None, i]: the masks say which kind each subscript is.
Tensors strided_slice(Node& node) {
  const auto options = node.options<schema::StridedSliceOptionsT>();
  if (options.offset) fail("the option \"offset\" is not supported");
  const Shape starts = node.integers_input(1);
  const Shape ends = node.integers_input(2);
  const Shape steps = node.integers_input(3);
  if (ends.size() != starts.size() || steps.size() != starts.size())
    fail("its begin, end and strides differ in length");

  // A new axis is one that the input is given first, and that is then taken whole.
  Tensor x = node.input(0);
  std::vector<ops::Slice> slices;
  std::vector<int64_t> dropped;
  for (size_t k = 0; k < starts.size(); ++k) {
    if (has_bit(options.ellipsis_mask, k)) {
      size_t later = 0;
      for (size_t j = k + 1; j < starts.size(); ++j) later += has_bit(options.new_axis_mask, j) ? 0 : 1;
      while (slices.size() + later < x.rank()) slices.emplace_back();
    } else if (has_bit(options.new_axis_mask, k)) {
      x = ops::unsqueeze(node.builder, x, {std::ssize(slices)});
      slices.emplace_back();
    } else {
      if (has_bit(options.shrink_axis_mask, k)) dropped.push_back(std::ssize(slices));
      slices.push_back(subscript(options, k, {starts[k], ends[k], steps[k]}));
    }
  }
  if (slices.size() > x.rank()) fail("it has more subscripts than the input has axes");
  slices.resize(x.rank());
  x = ops::slice(node.builder, x, slices);
  return {dropped.empty() ? x : ops::squeeze(node.builder, x, dropped)};
}

Tensors gather(Node& node) {
  const auto options = node.options<schema::GatherOptionsT>();
  if (options.batch_dims != 0) fail("the option \"batch_dims\" is not supported");
  return {ops::gather(node.builder, node.input(0), ops::axis_in(options.axis, node.input(0).rank()), node.input(1))};
}

Shape resized_shape(Node& node) {
  ops::require_rank(node.input(0), 4, "the input");
  ops::require_shape(node.input(1), {2}, "the size");
  const Shape size = node.integers_input(1);
  return {node.input(0).shape[0], size[0], size[1], node.input(0).shape[3]};
}

// The lengths of input and output that a resize lays over each other.
struct Ratio {
  int64_t input;
  int64_t output;

  Ratio(int64_t from, int64_t to, bool align_corners)
      : input(align_corners && to > 1 ? from - 1 : from), output(align_corners && to > 1 ? to - 1 : to) {}
  float step() const { return static_cast<float>(input) / static_cast<float>(output); }
};

bool is_spatial(size_t axis) { return axis == 1 || axis == 2; }

Tensors resize_nearest(Node& node) {
  const auto options = node.options<schema::NearestOptionsT>();
  const Tensor& x = node.input(0);
  const Shape shape = resized_shape(node);
  return {ops::resize_nearest(node.builder, x, shape, [&](size_t axis, int64_t i) -> double {
    if (!is_spatial(axis)) return static_cast<double>(i);
    const float center = static_cast<float>(i) + (options.half_pixel_centers ? 0.5F : 0.0F);
    const float position = center * Ratio(x.shape[axis], shape[axis], options.align_corners).step();
    return options.align_corners ? std::round(position) : std::floor(position);
  })};
}

Tensors resize_bilinear(Node& node) {
  const auto options = node.options<schema::BilinearOptionsT>();
  const Tensor& x = node.input(0);
  const Shape shape = resized_shape(node);
  return {ops::resize_linear(node.builder, x, shape, [&](size_t axis, int64_t i) -> double {
    const Ratio ratio(x.shape[axis], shape[axis], options.align_corners);
    if (is_float(x.type)) {
      const float half = options.half_pixel_centers ? 0.5F : 0.0F;
      return (static_cast<float>(i) + half) * ratio.step() - half;
    }
    const int64_t step = (1024 * ratio.input + ratio.output / 2) / ratio.output;  // in 1024ths
    const int64_t position = i * step + (options.half_pixel_centers ? step / 2 - 512 : 0);
    return static_cast<double>(position) / 1024;
  })};
}

constexpr Operator kOperators[] = {
    {"CONCATENATION", concatenation},
    {"DEPTH_TO_SPACE", depth_to_space},
    {"EXPAND_DIMS", expand_dims},
    {"GATHER", gather},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", pad},
    {"PADV2", pad},
    {"RESHAPE", reshape},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SHAPE", shape},
    {"SLICE", slice},
    {"SPACE_TO_DEPTH", space_to_depth},
    {"SPLIT", split},
    {"SPLIT_V", split_by_sizes},
    {"SQUEEZE", squeeze},
    {"STRIDED_SLICE", strided_slice},
    {"TILE", tile},
    {"TRANSPOSE", transpose},
    {"UNPACK", unpack},
};

}  // namespace

std::span<const Operator> movement_operators() { return kOperators; }

}  // namespace weir::tflite

// TFLite's resizes.
#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/fixed_point.h"
#include "weir/ops/quantized_resize.h"

namespace weir::tflite {
namespace {

Extents resized_shape(Node& node) {
  ops::require_rank(node.input(0), 4, "the input");
  ops::require_shape(node.input(1), {2}, "the size");
  const Extents size = node.extents_input(1);
  return {node.input(0).extents[0], size[0], size[1], node.input(0).extents[3]};
}

// The lengths of input and output that a resize lays over each other.
struct Ratio {
  Extent input;
  Extent output;

  Ratio(const Extent& from, const Extent& to, bool align_corners) {
    const Extent lost = align_corners ? max(min(to - 1, 1), 0) : Extent(0);  // A single output has no corners to align.
    std::tie(input, output) = ops::lowest_terms(from - lost, to - lost);
  }
  Expr step() const { return cast(Scalar::f32, input) / cast(Scalar::f32, output); }
};

bool is_spatial(size_t axis) { return axis == 1 || axis == 2; }

Tensors resize_nearest(Node& node) {
  const auto options = node.options<schema::NearestOptionsT>();
  const Tensor& x = node.input(0);
  const Extents shape = resized_shape(node);
  return {ops::resize_nearest(node.builder, x, shape, [&](size_t axis, const Expr& i) {
    if (!is_spatial(axis)) return cast(Scalar::f32, i);
    const Expr center = cast(Scalar::f32, i) + (options.half_pixel_centers ? 0.5F : 0.0F);
    const Expr position = center * Ratio(x.extents[axis], shape[axis], options.align_corners).step();
    return options.align_corners ? cast(Scalar::f32, ops::nearest_integer(position)) : apply(Op::floor, {position});
  })};
}

Tensors resize_bilinear(Node& node) {
  const auto options = node.options<schema::BilinearOptionsT>();
  const Tensor& x = node.input(0);
  const Extents shape = resized_shape(node);
  const auto resize = is_float(x.type) || x.type == Scalar::i8 ? ops::resize_linear : ops::quantized_bilinear;
  return {resize(node.builder, x, shape, [&](size_t axis, const Expr& i) {
    if (!is_spatial(axis)) return cast(Scalar::f32, i);
    const Ratio ratio(x.extents[axis], shape[axis], options.align_corners);
    if (is_float(x.type) || x.type == Scalar::u8) {
      const float half = options.half_pixel_centers ? 0.5F : 0.0F;
      return (cast(Scalar::f32, i) + half) * ratio.step() - half;
    }
    const Expr step = (1024 * cast(Scalar::i64, ratio.input) + ratio.output / 2) / ratio.output;  // in 1024ths
    const Expr position = cast(Scalar::i64, i) * step;
    return cast(Scalar::f64, options.half_pixel_centers ? position + step / 2 - 512 : position) / 1024;
  })};
}

constexpr Operator kResizeOperators[] = {
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace weir::tflite

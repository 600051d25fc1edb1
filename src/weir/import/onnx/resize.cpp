// ONNX's Resize and Upsample. Positions are worked out in float32, as onnxruntime does, since that decides ties.
#include "weir/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"

namespace weir::onnx {
namespace {

struct Stretch {
  float input = 0;
  float output = 0;
  float scale = 1;  // If it was given, it need not be output / input.
};

// From an output's index to a position in the input, and from that to an input's index.
using Mapping = float (*)(float i, Stretch stretch);
using Rounding = float (*)(float position, Stretch stretch);

float asymmetric(float i, Stretch s) { return i / s.scale; }
float half_pixel(float i, Stretch s) { return (i + 0.5F) / s.scale - 0.5F; }
float half_pixel_unshifted(float i, Stretch s) { return (i + 0.5F) / s.scale; }
float half_pixel_or_first(float i, Stretch s) { return s.output > 1 ? half_pixel(i, s) : 0; }
float half_pixel_centered(float i, Stretch s) {
  const float offset = s.input / 2 * (1 - s.output / (s.scale * s.input));
  return static_cast<float>(offset + (i + 0.5) / s.scale - 0.5);  // onnxruntime takes this one sum in float64.
}
float align_corners(float i, Stretch s) { return s.output > 1 ? i * (s.input - 1) / (s.output - 1) : 0; }

bool is_tie(float position) { return std::abs(position - std::floor(position) - 0.5F) <= 1e-6F; }
float down(float position, Stretch) { return std::floor(position); }
float up(float position, Stretch) { return std::ceil(position); }
float half_down(float position, Stretch) { return is_tie(position) ? std::floor(position) : std::round(position); }
float half_up(float position, Stretch) { return is_tie(position) ? std::ceil(position) : std::round(position); }
float up_if_shrinking(float position, Stretch s) { return s.scale < 1 ? std::ceil(position) : std::floor(position); }

// The axes that scales, sizes and the region are given for.
std::vector<size_t> resized_axes(Node& node) {
  const size_t rank = node.input(0).rank();
  std::vector<size_t> axes;
  for (const int64_t axis : node.integers("axes")) axes.push_back(ops::axis_in(axis, rank));
  return axes.empty() ? ops::axes_from(0, rank) : axes;
}

// `values` are scales, or else sizes.
std::vector<Stretch> stretches_of(Node& node, const std::vector<double>& values, bool are_scales) {
  enum class Aspect { free, not_larger, not_smaller };
  const auto aspect = node.choice<Aspect>(
      "keep_aspect_ratio_policy",
      {{"stretch", Aspect::free}, {"not_larger", Aspect::not_larger}, {"not_smaller", Aspect::not_smaller}});
  const std::vector<size_t> axes = resized_axes(node);
  if (values.size() != axes.size()) fail("it needs a scale or a size for each axis");
  std::vector<Stretch> stretches;
  for (const int64_t extent : node.input(0).shape) {
    stretches.push_back({static_cast<float>(extent), static_cast<float>(extent)});
  }
  std::vector<float> scales;
  for (size_t k = 0; k < axes.size(); ++k) {
    Stretch& s = stretches[axes[k]];
    const auto value = static_cast<float>(values[k]);
    s = are_scales ? Stretch{s.input, std::floor(s.input * value), value} : Stretch{s.input, value, value / s.input};
    scales.push_back(s.scale);
  }
  for (const size_t axis : axes) {
    Stretch& s = stretches[axis];
    if (!are_scales && aspect != Aspect::free) {
      s.scale = aspect == Aspect::not_larger ? std::ranges::min(scales) : std::ranges::max(scales);
      s.output = std::round(s.input * s.scale);
    }
    if (!(s.output >= 1 && s.output < 0x1p31F)) fail("an axis of {} cannot be resized to {}", s.input, s.output);
  }
  return stretches;
}

ops::Filter filter_of(Node& node) {
  using Kind = ops::Filter::Kind;
  return {
      node.choice<Kind>(
          "mode",
          {{"nearest", Kind::nearest}, {"linear", Kind::linear}, {"bilinear", Kind::linear}, {"cubic", Kind::cubic}}),
      node.real("cubic_coeff_a", -0.75)};
}

// Bytes round towards zero, as in onnxruntime. The nudge keeps a whole number from falling just short of itself.
Tensor blended(Builder& b, const Tensor& x, const Shape& shape, const ops::Position& position) {
  if (x.type != Scalar::i8 && x.type != Scalar::u8) return ops::resize_linear(b, x, shape, position);
  const Tensor real = ops::resize_linear(b, ops::cast_to(b, x, Scalar::f32), shape, position);
  return ops::unary(b, real, [&](const Expr& u) { return cast(x.type, u * (1 + 0x1p-20)); });
}

Tensors resample(Node& node, const std::vector<Stretch>& stretches, Mapping mapping, Rounding rounding) {
  const ops::Filter filter = filter_of(node);
  const bool nearest = filter.kind == ops::Filter::Kind::nearest;
  const bool antialias = node.flag("antialias");
  const bool exclude_outside = node.flag("exclude_outside");
  Shape shape;
  for (const Stretch& s : stretches) shape.push_back(static_cast<int64_t>(s.output));
  const auto position = [&](size_t axis, int64_t i) {
    const Stretch s = stretches[axis];
    const float exact = s.scale == 1 ? static_cast<float>(i) : mapping(static_cast<float>(i), s);
    return nearest ? rounding(exact, s) : exact;
  };
  Tensor x = node.input(0);
  if (nearest) return {ops::resize_nearest(node.builder, x, shape, position)};
  if (filter.kind == ops::Filter::Kind::linear && !antialias) return {blended(node.builder, x, shape, position)};
  ops::require_float(x);
  for (size_t axis = x.rank(); axis-- > 0;) {
    const double width = antialias ? std::max(1 / double{stretches[axis].scale}, 1.0) : 1;
    x = ops::resize_filtered(node.builder, x, {axis, shape[axis], filter, width, exclude_outside}, position);
  }
  return {x};
}

// Input 1, which may come from data, gives where each axis starts, as a fraction of it, and then where each ends.
Tensors crop_and_resize(Node& node, const std::vector<Stretch>& stretches) {
  Builder& b = node.builder;
  node.require_zero("antialias");
  node.require_zero("exclude_outside");
  const ops::Filter filter = filter_of(node);
  if (filter.kind == ops::Filter::Kind::nearest) fail("tf_crop_and_resize is not supported in the mode \"nearest\"");
  const std::vector<size_t> axes = resized_axes(node);
  const int64_t count = std::ssize(axes);
  const Tensor& region = node.input(1);
  ops::require_float(region);
  ops::require_shape(region, {2 * count}, "the region");
  Tensor x = node.input(0);
  for (int64_t k = 0; k < count; ++k) {
    const Stretch s = stretches[axes[k]];
    const Tensor positions = b.map({static_cast<int64_t>(s.output)}, [&](const Index& i) {
      const Expr start = region({k});
      const Expr length = (region({count + k}) - start) * (s.input - 1);
      return start * (s.input - 1) + (s.output > 1 ? cast(region.type, i[0]) * length / (s.output - 1) : length / 2);
    });
    x = ops::sample_along(b, x, axes[k], positions, filter, node.real("extrapolation_value", 0));
  }
  return {x};
}

Tensors upsample(Node& node) {
  const auto scales = node.opset < 9 ? node.required<std::vector<double>>("scales") : node.constant_input(1).reals();
  return resample(node, stretches_of(node, scales, true), asymmetric, up_if_shrinking);
}

Tensors resize(Node& node) {
  if (node.opset < 11) return upsample(node);
  node.ignore({"extrapolation_value"});  // It, and input 1, concern cropping.
  const auto mapping =
      node.choice<Mapping>("coordinate_transformation_mode", {{"half_pixel", half_pixel},
                                                              {"half_pixel_symmetric", half_pixel_centered},
                                                              {"pytorch_half_pixel", half_pixel_or_first},
                                                              {"tf_half_pixel_for_nn", half_pixel_unshifted},
                                                              {"tf_crop_and_resize", nullptr},
                                                              {"align_corners", align_corners},
                                                              {"asymmetric", asymmetric}});
  const auto rounding = node.choice<Rounding>(
      "nearest_mode",
      {{"round_prefer_floor", half_down}, {"round_prefer_ceil", half_up}, {"floor", down}, {"ceil", up}});
  const bool by_scales = !node.has_input(3) || node.constant_input(3).size() == 0;
  const std::vector<Stretch> stretches = stretches_of(node, node.constant_input(by_scales ? 2 : 3).reals(), by_scales);
  return mapping == nullptr ? crop_and_resize(node, stretches) : resample(node, stretches, mapping, rounding);
}

constexpr Operator kResizeOperators[] = {
    {"Resize", resize},
    {"Upsample", upsample},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace weir::onnx

// ONNX's Resize and Upsample. Positions are worked out in float32, as onnxruntime does, since that decides ties.
#include "weir/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "weir/import/onnx/node.h"
#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"

namespace weir::onnx {
namespace {

struct Stretch {
  Extent input;
  Extent output;
  Expr scale = real(Scalar::f32, 1);  // If it was given, it need not be output / input.
};

Expr as_float(const Expr& number) { return cast(Scalar::f32, number); }
Expr has_several(const Stretch& s) { return less(1, s.output.expr()); }

// From an output's index to a position in the input, and from that to an input's index.
using Mapping = Expr (*)(const Expr& i, const Stretch& stretch);
using Rounding = Expr (*)(const Expr& position, const Stretch& stretch);

Expr asymmetric(const Expr& i, const Stretch& s) { return i / s.scale; }
Expr half_pixel(const Expr& i, const Stretch& s) { return (i + 0.5) / s.scale - 0.5; }
Expr half_pixel_unshifted(const Expr& i, const Stretch& s) { return (i + 0.5) / s.scale; }
Expr half_pixel_or_first(const Expr& i, const Stretch& s) { return select(has_several(s), half_pixel(i, s), 0); }

Expr half_pixel_centered(const Expr& i, const Stretch& s) {
  const Expr offset = as_float(s.input) / 2 * (1 - as_float(s.output) / (s.scale * as_float(s.input)));
  const auto wide = [](const Expr& u) { return cast(Scalar::f64, u); };  // onnxruntime takes this one sum in float64.
  return as_float(wide(offset) + (wide(i) + 0.5) / wide(s.scale) - 0.5);
}

Expr align_corners(const Expr& i, const Stretch& s) {
  return select(has_several(s), i * as_float(s.input - 1) / as_float(s.output - 1), 0);
}

Expr down(const Expr& position, const Stretch&) { return apply(Op::floor, {position}); }
Expr up(const Expr& position, const Stretch&) { return apply(Op::ceil, {position}); }

template <Rounding tie>
Expr nearest_or(const Expr& position, const Stretch& s) {
  const Expr is_tie = less_equal(apply(Op::abs, {position - down(position, s) - 0.5}), 1e-6F);
  return select(is_tie, tie(position, s), apply(Op::round, {position}));
}

Expr up_if_shrinking(const Expr& position, const Stretch& s) {
  return select(less(s.scale, 1), up(position, s), down(position, s));
}

// The axes that scales, sizes and the region are given for.
std::vector<size_t> resized_axes(Node& node) {
  const size_t rank = node.input(0).rank();
  std::vector<size_t> axes;
  for (const int64_t axis : node.integers("axes")) axes.push_back(ops::axis_in(axis, rank));
  return axes.empty() ? ops::axes_from(0, rank) : axes;
}

// The extent times a scale, in float32 and rounded down. Unless that product is exact, each run measures an open one.
Stretch scaled_by(Builder& b, const Extent& extent, float scale) {
  const auto resized = [&](int64_t input) { return std::floor(static_cast<float>(input) * scale); };
  const float most = resized(extent.bound());
  if (!(most >= 1 && most < 0x1p31F)) fail("an axis of {} cannot be resized to {}", extent, most);
  Stretch stretch{extent, static_cast<int64_t>(most), real(Scalar::f32, scale)};
  if (extent.is_fixed()) return stretch;
  const Tensor output = b.map({}, [&](const Index&) {
    return cast(Scalar::i64, apply(Op::floor, {as_float(max(extent, 0)) * stretch.scale}));
  });
  const Interval range{static_cast<int64_t>(resized(std::max<int64_t>(extent.least(), 0))), stretch.output};
  stretch.output = scale == std::floor(scale) ? extent * static_cast<int64_t>(scale) : b.as_extents(output, range)[0];
  return stretch;
}

Stretch sized_to(const Extent& extent, const Extent& size) {
  if (size.bound() < 1 || size.bound() > INT32_MAX) fail("an axis of {} cannot be resized to {}", extent, size);
  const auto [output, input] = ops::lowest_terms(size, extent);
  return {extent, size, simplify(as_float(output) / as_float(input))};
}

float fixed_scale(const Stretch& s, std::string_view purpose) {
  if (s.scale.op() != Op::constant) fail("{} needs a fixed scale, but {} becomes {}", purpose, s.input, s.output);
  return static_cast<float>(s.scale.value().real);
}

// Gives all these axes the least or the greatest of their scales.
void keep_aspect(std::vector<Stretch>& stretches, const std::vector<size_t>& axes, bool least) {
  std::vector<float> scales;
  scales.reserve(axes.size());
  for (const size_t axis : axes) scales.push_back(fixed_scale(stretches[axis], "keep_aspect_ratio_policy"));
  for (const size_t axis : axes) {
    const float scale = least ? std::ranges::min(scales) : std::ranges::max(scales);
    const int64_t input = stretches[axis].input;
    const float output = std::round(static_cast<float>(input) * scale);
    if (!(output >= 1 && output < 0x1p31F)) fail("an axis of {} cannot be resized to {}", input, output);
    stretches[axis] = {input, static_cast<int64_t>(output), real(Scalar::f32, scale)};
  }
}

// By the scales or, if there are none, by the sizes.
std::vector<Stretch> stretches_of(Node& node, const std::vector<double>& scales, const Extents& sizes = {}) {
  const auto least = node.choice<std::optional<bool>>(
      "keep_aspect_ratio_policy", {{"stretch", std::nullopt}, {"not_larger", true}, {"not_smaller", false}});
  const std::vector<size_t> axes = resized_axes(node);
  if (scales.size() + sizes.size() != axes.size()) fail("it needs a scale or a size for each axis");
  std::vector<Stretch> stretches;
  for (const Extent& extent : node.input(0).extents) stretches.push_back({extent, extent});
  for (size_t k = 0; k < axes.size(); ++k) {
    Stretch& s = stretches[axes[k]];
    s = sizes.empty() ? scaled_by(node.builder, s.input, static_cast<float>(scales[k])) : sized_to(s.input, sizes[k]);
  }
  if (least && !sizes.empty()) keep_aspect(stretches, axes, *least);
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
Tensor blended(Builder& b, const Tensor& x, const Extents& shape, const ops::Position& position) {
  if (x.type != Scalar::i8 && x.type != Scalar::u8) return ops::resize_linear(b, x, shape, position);
  const Tensor real = ops::resize_linear(b, ops::cast_to(b, x, Scalar::f32), shape, position);
  return ops::unary(b, real, [&](const Expr& u) { return cast(x.type, u * (1 + 0x1p-20)); });
}

Tensors resample(Node& node, const std::vector<Stretch>& stretches, Mapping mapping, Rounding rounding) {
  const ops::Filter filter = filter_of(node);
  const bool nearest = filter.kind == ops::Filter::Kind::nearest;
  const bool antialias = node.flag("antialias");
  const bool exclude_outside = node.flag("exclude_outside");
  Extents shape;
  for (const Stretch& s : stretches) shape.push_back(s.output);
  const auto position = [&](size_t axis, const Expr& i) {
    const Stretch& s = stretches[axis];
    const Expr exact = select(equal(s.scale, 1), as_float(i), mapping(as_float(i), s));
    return nearest ? rounding(exact, s) : exact;
  };
  Tensor x = node.input(0);
  if (nearest) return {ops::resize_nearest(node.builder, x, shape, position)};
  if (filter.kind == ops::Filter::Kind::linear && !antialias) return {blended(node.builder, x, shape, position)};
  ops::require_float(x);
  for (size_t axis = x.rank(); axis-- > 0;) {
    const double width = antialias ? std::max(1 / double{fixed_scale(stretches[axis], "antialias")}, 1.0) : 1;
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
    const Stretch& s = stretches[axes[k]];
    const Tensor positions = b.map({s.output}, [&](const Index& i) {
      const Expr start = region({k});
      const Expr length = (region({count + k}) - start) * (s.input - 1);
      return start * (s.input - 1) +
             select(has_several(s), cast(region.type, i[0]) * length / (s.output - 1), length / 2);
    });
    x = ops::sample_along(b, x, axes[k], positions, filter, node.real("extrapolation_value", 0));
  }
  return {x};
}

Tensors upsample(Node& node) {
  const auto scales = node.opset < 9 ? node.required<std::vector<double>>("scales") : node.constant_input(1).reals();
  return resample(node, stretches_of(node, scales), asymmetric, up_if_shrinking);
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
      {{"round_prefer_floor", nearest_or<down>}, {"round_prefer_ceil", nearest_or<up>}, {"floor", down}, {"ceil", up}});
  const Extents sizes = node.has_input(3) ? node.extents_input(3) : Extents();
  const std::vector<Stretch> stretches =
      stretches_of(node, sizes.empty() ? node.constant_input(2).reals() : std::vector<double>(), sizes);
  return mapping == nullptr ? crop_and_resize(node, stretches) : resample(node, stretches, mapping, rounding);
}

constexpr Operator kResizeOperators[] = {
    {"Resize", resize},
    {"Upsample", upsample},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace weir::onnx

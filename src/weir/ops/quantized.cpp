#include "weir/ops/quantized.h"

#include <algorithm>
#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

void require_narrow(Scalar type) {
  if (type != Scalar::i8 && type != Scalar::u8 && type != Scalar::i16) {
    fail("quantized {} values are not supported", numpy_name(type));
  }
}

Affine int8_affine(const Tensor& x) {
  require_type(x, Scalar::i8, "a quantized operand");
  return affine_of(x);
}

Expr quantize_real(const Expr& x, Scalar type, Affine output) {
  // Adding a full half would round the float just below 0.5 up to 1.
  const float almost_half = std::nextafter(0.5F, 0.0F);
  const Expr away_from_zero = select(less(x, 0), real(Scalar::f32, -almost_half), almost_half);
  const Expr steps = clamp(x / output.scale, lowest(type) - output.zero_point, highest(type) - output.zero_point);
  return to_stored(cast(Scalar::i32, steps + away_from_zero), type, output);
}

// Both operands move to a common scale, 20 bits finer than twice the coarser of their own.
Tensor add_or_subtract(Builder& b, Op op, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  constexpr int kExtraBits = 20;
  const Affine x_affine = int8_affine(x);
  const Affine y_affine = int8_affine(y);
  const double common = 2.0 * std::max(x_affine.scale, y_affine.scale);
  const auto aligned = [&](const Expr& stored, Affine affine) {
    const double factor = affine.scale / common;
    if (factor == 0.5) return apply(Op::shift_left, centered(stored, affine), kExtraBits - 1);
    return rescale(apply(Op::shift_left, centered(stored, affine), kExtraBits), multiplier_for(factor));
  };
  const Multiplier to_output = multiplier_for(common / std::ldexp(double{output.scale}, kExtraBits));
  const auto formula = [&](const Expr& u, const Expr& v) {
    const Expr combined = apply(op, aligned(u, x_affine), aligned(v, y_affine));
    return to_stored(rescale(combined, to_output), Scalar::i8, output, activation);
  };
  return with_affine(binary(b, x, y, formula), output);
}

}  // namespace

Tensor quantize(Builder& b, const Tensor& x, Scalar type, Affine output) {
  require_narrow(type);
  if (x.type == Scalar::f32) {
    return with_affine(unary(b, x, [&](const Expr& u) { return quantize_real(u, type, output); }), output);
  }
  require_narrow(x.type);
  const Affine input = affine_of(x);
  if (x.type == type && input == output) return x;
  const Multiplier multiplier = multiplier_for(double{input.scale} / output.scale);
  const auto formula = [&](const Expr& u) { return to_stored(rescale(centered(u, input), multiplier), type, output); };
  return with_affine(unary(b, x, formula), output);
}

Tensor dequantize(Builder& b, const Tensor& x) {
  require_narrow(x.type);
  const size_t axis = x.quantization ? x.quantization->axis : 0;
  const std::vector<float> scales = scales_along(x, axis);
  const Tensor scale = b.constant(Array::of_reals(Scalar::f32, {std::ssize(scales)}, {scales.begin(), scales.end()}));
  return b.map(x.shape, [&](const Index& i) {
    const Expr steps = centered(x(i), {.zero_point = x.quantization->zero_point});
    return cast(Scalar::f32, steps) * (scales.size() == 1 ? only_element(scale) : scale({i[axis]}));
  });
}

Tensor quantized_add(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  return add_or_subtract(b, Op::add, x, y, output, activation);
}

Tensor quantized_subtract(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  return add_or_subtract(b, Op::sub, x, y, output, activation);
}

Tensor quantized_multiply(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  const Affine x_affine = int8_affine(x);
  const Affine y_affine = int8_affine(y);
  const Multiplier multiplier = multiplier_for(x_affine.scale * y_affine.scale / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    return to_stored(rescale(centered(u, x_affine) * centered(v, y_affine), multiplier), Scalar::i8, output,
                     activation);
  };
  return with_affine(binary(b, x, y, formula), output);
}

Tensor quantized_limit(Builder& b, const Tensor& x, Affine output, Limits limits) {
  const Affine input = int8_affine(x);
  const Multiplier multiplier = multiplier_for(input.scale / output.scale);
  const auto formula = [&](const Expr& u) {
    if (input == output) return limit_stored(u, Scalar::i8, output, limits);
    return to_stored(rescale(centered(u, input), multiplier), Scalar::i8, output, limits);
  };
  return with_affine(unary(b, x, formula), output);
}

Tensor quantized_prelu(Builder& b, const Tensor& x, const Tensor& slope, Affine output) {
  const Affine input = int8_affine(x);
  const Affine slope_affine = int8_affine(slope);
  const Multiplier above = multiplier_for(input.scale / output.scale);
  const Multiplier below = multiplier_for(input.scale * slope_affine.scale / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    const Expr steps = centered(u, input);
    const Expr bent = select(less(steps, 0), rescale(steps * centered(v, slope_affine), below), rescale(steps, above));
    return to_stored(bent, Scalar::i8, output);
  };
  return with_affine(binary(b, x, slope, formula), output);
}

}  // namespace weir::ops

#include "weir/ops/fixed_point.h"

#include <algorithm>
#include <cmath>

#include "weir/ir/arithmetic.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

const Quantization& quantization_of(const Tensor& x) {
  if (!x.quantization) fail("a tensor of type {} has no scale and zero point", numpy_name(x.type));
  const int64_t zero_point = x.quantization->zero_point;
  if (zero_point < lowest(x.type) || zero_point > highest(x.type)) {
    fail("the zero point {} is outside {}", zero_point, numpy_name(x.type));
  }
  return *x.quantization;
}

int left_shift(Multiplier multiplier) { return std::max(multiplier.exponent, 0); }
int right_shift(Multiplier multiplier) { return std::max(-multiplier.exponent, 0); }

// The stored value nearest to a real one, which may lie outside the type.
double nearest_stored(double value, Affine affine) {
  return std::round(static_cast<float>(value) / affine.scale) + static_cast<double>(affine.zero_point);
}

}  // namespace

Affine affine_of(const Tensor& x) {
  const Quantization& quantization = quantization_of(x);
  if (quantization.scales.size() != 1) fail("only weights may have a scale for each channel");
  const float scale = quantization.scales[0];
  if (!std::isfinite(scale) || scale <= 0) fail("a scale cannot be {}", scale);
  return {scale, quantization.zero_point};
}

Tensor with_affine(Tensor x, Affine affine) {
  x.quantization = Quantization{.scales = {affine.scale}, .zero_point = affine.zero_point};
  return x;
}

std::vector<float> scales_along(const Tensor& x, size_t axis) {
  const Quantization& quantization = quantization_of(x);
  const int64_t count = std::ssize(quantization.scales);
  if (count != 1 && (quantization.axis != axis || axis >= x.rank() || x.shape[axis] != count)) {
    fail("{} scales along axis {} do not suit the channels of a tensor of shape {}", count, quantization.axis,
         shape_text(x.shape));
  }
  return quantization.scales;
}

Multiplier multiplier_for(double factor) {
  if (!(std::abs(factor) < 0x1p30)) fail("the scales are too far apart: their ratio is {}", factor);
  int exponent = 0;
  int64_t mantissa = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  return exponent < -31 ? Multiplier{} : Multiplier{static_cast<int32_t>(mantissa), exponent};
}

int32_t rescale(int32_t x, Multiplier multiplier) {
  return shift_round(mul_high(x << left_shift(multiplier), multiplier.mantissa), right_shift(multiplier));
}

Expr rescale(const Expr& x, Multiplier multiplier) {
  if (multiplier == multiplier_for(1)) return x;
  const Expr raised = multiplier.exponent > 0 ? apply(Op::shift_left, x, left_shift(multiplier)) : x;
  const Expr product = apply(Op::mul_high, raised, multiplier.mantissa);
  return multiplier.exponent < 0 ? apply(Op::shift_round, product, right_shift(multiplier)) : product;
}

Expr rescale(Builder& b, const Expr& x, const std::vector<Multiplier>& multipliers, const Expr& channel) {
  if (multipliers.size() == 1) return rescale(x, multipliers[0]);
  const auto of_channel = [&](auto field) {
    std::vector<int64_t> values(multipliers.size());
    std::transform(multipliers.begin(), multipliers.end(), values.begin(), field);
    return b.constant(Array::of_integers(Scalar::i32, {std::ssize(values)}, values))({channel});
  };
  const bool raises = std::any_of(multipliers.begin(), multipliers.end(), left_shift);
  const Expr raised = raises ? apply(Op::shift_left, x, of_channel(left_shift)) : x;
  const Expr product = apply(Op::mul_high, raised, of_channel([](Multiplier m) { return m.mantissa; }));
  return apply(Op::shift_round, product, of_channel(right_shift));
}

Expr centered(const Expr& stored, Affine affine) {
  const Expr wide = cast(Scalar::i32, stored);
  return affine.zero_point == 0 ? wide : wide - affine.zero_point;
}

Expr to_stored(const Expr& steps, Scalar type, Affine affine, Limits activation) {
  const Expr offset = affine.zero_point == 0 ? steps : steps + affine.zero_point;
  return saturate(type, limit_stored(offset, type, affine, activation));
}

Expr limit_stored(const Expr& x, Scalar type, Affine affine, Limits activation) {
  const double low = nearest_stored(activation.low, affine);
  const double high = nearest_stored(activation.high, affine);
  const Expr above = low > static_cast<double>(lowest(type)) ? max(static_cast<int64_t>(low), x) : x;
  return high < static_cast<double>(highest(type)) ? min(static_cast<int64_t>(high), above) : above;
}

}  // namespace weir::ops

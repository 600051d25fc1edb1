#include "weir/ops/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "weir/ir/arithmetic.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Any value beyond this saturates every quantized type, and a zero point can be added to it.
constexpr int kFar = 1 << 24;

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

// A function of the channel's multiplier, as an i32.
Expr field_of(Builder& b, const std::vector<Multiplier>& multipliers, const Expr& channel,
              int32_t (*field)(Multiplier)) {
  std::vector<int64_t> values(multipliers.size());
  std::transform(multipliers.begin(), multipliers.end(), values.begin(), field);
  if (values.size() == 1) return values[0];
  return b.constant(Array::of_integers(Scalar::i32, {std::ssize(values)}, values))({channel});
}

}  // namespace

bool is_quantized_type(Scalar type) { return type == Scalar::i8 || type == Scalar::u8 || type == Scalar::i16; }

void require_quantized_type(Scalar type) {
  if (!is_quantized_type(type)) fail("quantized {} values are not supported", numpy_name(type));
}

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
  if (count != 1 && (quantization.axis != axis || axis >= x.rank() || x.extents[axis] != count)) {
    fail("{} scales along axis {} do not suit the channels of a tensor of shape {}", count, quantization.axis,
         x.extents.text());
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

Expr rescale_sum(const Expr& sum, Multiplier multiplier) {
  if (sum.type() == Scalar::i32 && multiplier.exponent <= 0) return rescale(sum, multiplier);
  const int64_t most = INT32_MAX >> left_shift(multiplier);
  const Expr plain = rescale(cast(Scalar::i32, sum), multiplier);
  const Expr real = cast(Scalar::f32, sum) * std::ldexp(multiplier.mantissa, multiplier.exponent - 31);
  const Expr beyond = sum.type() == Scalar::i32 ? select(less(sum, 0), -kFar, Expr(kFar)) : nearest_integer(real);
  return clamp(select(less_equal(apply(Op::abs, {sum}), most), plain, beyond), -kFar, kFar);
}

// As many bits of the count move into the exponent as keep the mantissa below 2^31.
Expr rescale_mean(const Expr& sum, Multiplier multiplier, const Extent& count) {
  if (count.is_fixed()) {
    const int whole_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count.bound()))) - 1;
    const int bits = std::min(whole_bits, 31 + multiplier.exponent);
    const auto mantissa = static_cast<int32_t>((int64_t{multiplier.mantissa} << bits) / count.bound());
    return rescale_sum(sum, {mantissa, multiplier.exponent - bits});
  }
  const Expr terms = max(count, 1);
  const Expr bits = clamp(31 - apply(Op::leading_zeros, {terms}), 0, 31 + multiplier.exponent);
  const Expr raised = apply(Op::shift_left, integer(Scalar::i64, multiplier.mantissa), cast(Scalar::i64, bits));
  const Expr mantissa = cast(Scalar::i32, raised / cast(Scalar::i64, terms));
  const Expr left = max(multiplier.exponent - bits, 0);
  const Expr product = apply(Op::mul_high, apply(Op::shift_left, cast(Scalar::i32, sum), left), mantissa);
  Expr plain = apply(Op::shift_round, product, max(bits - multiplier.exponent, 0));
  if (sum.type() == Scalar::i32 && multiplier.exponent <= 0) return plain;
  const Expr most = cast(sum.type().scalar, apply(Op::shift_right, Expr(INT32_MAX), left));
  const Expr real = cast(Scalar::f32, sum) * std::ldexp(multiplier.mantissa, multiplier.exponent - 31);
  const Expr beyond = nearest_integer(real / cast(Scalar::f32, terms));
  return clamp(select(less_equal(apply(Op::abs, {sum}), most), plain, beyond), -kFar, kFar);
}

Expr rescale(Builder& b, const Expr& x, const std::vector<Multiplier>& multipliers, const Expr& channel) {
  if (multipliers.size() == 1) return rescale(x, multipliers[0]);
  const auto of_channel = [&](auto field) { return field_of(b, multipliers, channel, field); };
  const bool raises = std::any_of(multipliers.begin(), multipliers.end(), left_shift);
  const Expr raised = raises ? apply(Op::shift_left, x, of_channel(left_shift)) : x;
  const Expr product = apply(Op::mul_high, raised, of_channel([](Multiplier m) { return m.mantissa; }));
  return apply(Op::shift_round, product, of_channel(right_shift));
}

Expr rescale_wide(Builder& b, const Expr& x, const std::vector<Multiplier>& multipliers, const Expr& channel) {
  const auto of_channel = [&](auto field) { return field_of(b, multipliers, channel, field); };
  // Usually the whole factor fits a Q31, and `mul_high` rounds just so.
  const auto is_q31 = [](Multiplier m) { return m.exponent <= 0 && m.exponent >= -16; };
  if (x.type() == Scalar::i32 && std::all_of(multipliers.begin(), multipliers.end(), is_q31)) {
    return apply(Op::mul_high, x, of_channel([](Multiplier m) { return short_mantissa(m) << (16 + m.exponent); }));
  }
  const Expr product = cast(Scalar::i64, x) * cast(Scalar::i64, of_channel(short_mantissa));
  const Expr shift = cast(Scalar::i64, of_channel([](Multiplier m) { return std::max(14 - m.exponent, 0); }));
  const Expr halves = apply(Op::shift_right, product, shift);
  return saturate(Scalar::i32, apply(Op::shift_right, halves + 1, 1));
}

int32_t short_mantissa(Multiplier multiplier) {
  return static_cast<int32_t>(std::min<int64_t>((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, INT16_MAX));
}

Expr nearest_integer(const Expr& x) {
  // Adding a full half would round the float just below 0.5 up to 1.
  const float almost_half = std::nextafter(0.5F, 0.0F);
  return cast(Scalar::i32, x + select(less(x, 0), real(Scalar::f32, -almost_half), almost_half));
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

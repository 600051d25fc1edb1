#include "weir/ops/lookup.h"

#include <algorithm>
#include <cmath>

#include "weir/ir/arithmetic.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// `function` takes and gives steps from the zero point.
Tensor lookup(Builder& b, const Tensor& x, Affine output, const std::function<int64_t(int32_t)>& function) {
  require_type(x, Scalar::i8, "a quantized operand");
  const auto zero_point = static_cast<int32_t>(affine_of(x).zero_point);
  std::vector<int64_t> entries;
  for (int32_t stored = INT8_MIN; stored <= INT8_MAX; ++stored) {
    entries.push_back(std::clamp<int64_t>(function(stored - zero_point) + output.zero_point, INT8_MIN, INT8_MAX));
  }
  const Tensor table = b.constant(Array::of_integers(Scalar::i8, {std::ssize(entries)}, entries));
  return with_affine(unary(b, x, [&](const Expr& u) { return table({cast(Scalar::i32, u) + 128}); }), output);
}

int32_t saturate_16(int64_t x) { return static_cast<int32_t>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX)); }

// `mul_high` in 16 bits, by the upper half of the mantissa.
int32_t mul_high_16(int32_t x, Multiplier multiplier) {
  const int32_t mantissa = saturate_16((int64_t{multiplier.mantissa} + (1 << 15)) >> 16);
  return (x * mantissa + (1 << 14)) >> 15;
}

// The factor clamp(x / 6 + 1 / 2, 0, 1) with 15 fractional bits. `to_thirds` takes x to x / 3 in that format.
int32_t hard_gate(int32_t x, Multiplier to_thirds) {
  const int exponent = to_thirds.exponent;
  const int32_t thirds =
      exponent > 0 ? saturate_16(int64_t{2} * mul_high_16(saturate_16(int64_t{x} << (exponent - 1)), to_thirds))
                   : shift_round(mul_high_16(x, to_thirds), -exponent);
  return (thirds + (1 << 15)) >> 1;
}

}  // namespace

Tensor lookup_real(Builder& b, const Tensor& x, Affine output, float (*function)(float)) {
  const float scale = affine_of(x).scale;
  const float inverse = 1 / output.scale;
  return lookup(b, x, output, [&](int32_t steps) {
    const float result = function(scale * static_cast<float>(steps)) * inverse;
    return std::llround(std::fmin(std::fmax(result, -256.0F), 256.0F));
  });
}

Tensor lookup_leaky_relu(Builder& b, const Tensor& x, Affine output, float slope) {
  const float scale = affine_of(x).scale;
  const Multiplier above = multiplier_for(scale / output.scale);
  const Multiplier below = multiplier_for(scale * slope / output.scale);
  return lookup(b, x, output, [&](int32_t steps) { return rescale(steps, steps < 0 ? below : above); });
}

Tensor lookup_hard_swish(Builder& b, const Tensor& x, Affine output) {
  constexpr int kFiner = 128;  // A difference of two int8 values can grow this much within 16 bits.
  const float fine_scale = affine_of(x).scale / kFiner;
  const Multiplier to_output = multiplier_for(fine_scale / output.scale);
  const Multiplier to_thirds = multiplier_for(fine_scale / (3.0F / 32768));
  if (to_output.exponent > 0) fail("the output's scale must be more than 1/{} of the input's", kFiner);
  return lookup(b, x, output, [&](int32_t steps) {
    const int32_t fine = steps * kFiner;
    return shift_round(hard_gate(fine, to_thirds) * mul_high_16(fine, to_output) / (1 << 15), -to_output.exponent);
  });
}

}  // namespace weir::ops

// TFLite's integer arithmetic. A real factor becomes a 31-bit mantissa and a power of two:
//
//   x * 0.00125  =  x * 0.64 * 2^-9   ->   shift_round(mul_high(x, 1374389535), 9)
//
// Both steps round. Results match TFLite's only if the factor is formed in the same precision as there, so in ops/ the
// choice between float and double is deliberate.
#pragma once

#include "weir/graph/builder.h"
#include "weir/ops/formulas.h"

namespace weir::ops {

// Whether values of the type can stand for real ones: int8, uint8 and int16.
bool is_quantized_type(Scalar type);
void require_quantized_type(Scalar type);

// The quantization of a whole tensor: real = scale * (stored - zero_point).
struct Affine {
  float scale = 1;
  int64_t zero_point = 0;

  bool operator==(const Affine&) const = default;
};

// Throws Error unless the tensor has one positive scale, and a zero point that its type can hold.
Affine affine_of(const Tensor& x);
Tensor with_affine(Tensor x, Affine affine);

// The scale at each index of `axis`, or just one if they share it.
std::vector<float> scales_along(const Tensor& x, size_t axis);

// mantissa * 2^(exponent - 31)
struct Multiplier {
  int32_t mantissa = 0;
  int exponent = 0;

  bool operator==(const Multiplier&) const = default;
};

Multiplier multiplier_for(double factor);

// An i32 times a factor.
int32_t rescale(int32_t x, Multiplier multiplier);
Expr rescale(const Expr& x, Multiplier multiplier);

// Likewise for a sum, which may be an i64. Where TFLite's i32 would overflow, the result is still right to a step.
Expr rescale_sum(const Expr& sum, Multiplier multiplier);

// A sum times a factor and over its number of terms, which is not 0.
Expr rescale_mean(const Expr& sum, Multiplier multiplier, const Extent& count);

// An i32 times a factor for each channel, or one for all.
Expr rescale(Builder& b, const Expr& x, const std::vector<Multiplier>& multipliers, const Expr& channel);

// For sums of int16 values, which may need an i64: the mantissa is cut to 15 bits, and there is one rounding, with ties
// going up. The result is an i32.
Expr rescale_wide(Builder& b, const Expr& x, const std::vector<Multiplier>& multipliers, const Expr& channel);

// The upper half of the mantissa, rounded.
int32_t short_mantissa(Multiplier multiplier);

// From f32 to i32, with ties going away from zero.
Expr nearest_integer(const Expr& x);

// A stored value as an i32 that counts steps from zero.
Expr centered(const Expr& stored, Affine affine);

// The way back: adds the zero point, applies the activation and saturates.
Expr to_stored(const Expr& steps, Scalar type, Affine affine, Limits activation = {});

// Applies an activation to a value that has its zero point, leaving out limits that `type` imposes anyway.
Expr limit_stored(const Expr& x, Scalar type, Affine affine, Limits activation);

}  // namespace weir::ops

// Elementwise arithmetic on quantized tensors, bit for bit as TFLite's reference kernels do it.
#pragma once

#include "weir/ops/elementwise.h"
#include "weir/ops/fixed_point.h"

namespace weir::ops {

// From float32, with ties going away from zero, or from another quantization. Only the latter may take or give int32.
Tensor quantize(Builder& b, const Tensor& x, Scalar type, Affine output);
Tensor dequantize(Builder& b, const Tensor& x);

// Dequantizes what is no float already.
inline Tensor as_reals(Builder& b, const Tensor& x) { return is_float(x.type) ? widened(b, x) : dequantize(b, x); }

// A sum or a difference of int16 operands whose scales are powers of two, by the kernel that only shifts the finer one.
// Nothing for other operands.
std::optional<Tensor> shifted_sum(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula, Affine output,
                                  Limits activation);

// The rest take int8, uint8 or int16, give the same type, and broadcast.
Tensor quantized_add(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_subtract(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_multiply(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_squared_difference(Builder& b, const Tensor& x, const Tensor& y, Affine output);
Tensor quantized_abs(Builder& b, const Tensor& x, Affine output);
Tensor quantized_leaky_relu(Builder& b, const Tensor& x, Affine output, float slope);
Tensor quantized_limit(Builder& b, const Tensor& x, Affine output, Limits limits);
Tensor quantized_prelu(Builder& b, const Tensor& x, const Tensor& slope, Affine output);

// A divisor of zero counts as one step.
Tensor quantized_divide(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});

// Compares the real values after rounding them to 256ths, and gives bool.
Tensor quantized_compare(Builder& b, const Tensor& x, const Tensor& y, const Binary& relation);

}  // namespace weir::ops

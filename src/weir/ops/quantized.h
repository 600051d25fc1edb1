// Elementwise arithmetic on quantized tensors, bit for bit as TFLite's reference kernels do it.
#pragma once

#include "weir/ops/fixed_point.h"

namespace weir::ops {

// From float32, with ties going away from zero, or from another quantization. These two serve int8, uint8 and int16.
Tensor quantize(Builder& b, const Tensor& x, Scalar type, Affine output);
Tensor dequantize(Builder& b, const Tensor& x);

// The rest take and give int8, and broadcast.
Tensor quantized_add(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_subtract(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_multiply(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation = {});
Tensor quantized_limit(Builder& b, const Tensor& x, Affine output, Limits limits);
Tensor quantized_prelu(Builder& b, const Tensor& x, const Tensor& slope, Affine output);

}  // namespace weir::ops

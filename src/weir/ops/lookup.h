// Functions of one int8 value. Each is worked out for all 256 inputs at compile time, as TFLite's reference kernel
// would, and becomes a read from that table.
#pragma once

#include "weir/ops/fixed_point.h"

namespace weir::ops {

// Dequantizes, applies the function, and quantizes.
Tensor lookup_real(Builder& b, const Tensor& x, Affine output, float (*function)(float));

Tensor lookup_leaky_relu(Builder& b, const Tensor& x, Affine output, float slope);
Tensor lookup_hard_swish(Builder& b, const Tensor& x, Affine output);

}  // namespace weir::ops

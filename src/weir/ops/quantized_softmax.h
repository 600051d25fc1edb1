// Softmax along the last axis of an int8 tensor, bit for bit as TFLite's reference kernel does it.
#pragma once

#include "weir/ops/fixed_point.h"

namespace weir::ops {

// Of the result, always.
inline constexpr Affine kProbability{1.0F / 256, -128};

Tensor quantized_softmax(Builder& b, const Tensor& x, float beta);

}  // namespace weir::ops

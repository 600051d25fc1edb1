// Reductions of quantized tensors, bit for bit as TFLite's reference kernels do them. Results have the input's type.
#pragma once

#include "weir/ops/reduce.h"

namespace weir::ops {

Tensor quantized_sum(Builder& b, const Tensor& x, const Over& over, Affine output);

// It rounds after each factor, so they are taken in order, by a scan.
Tensor quantized_product(Builder& b, const Tensor& x, const Over& over, Affine output);

// Sums of int8 values, for ADD_N and CUMSUM, which have no reference kernel. `add_up` takes i32 terms, and gives their
// sums. They are rounded as in TFLite Micro, whose own are right only if the zero point is 0.
Tensor quantized_sums(Builder& b, const Tensors& operands, Affine output, const std::function<Tensor(Tensors)>& add_up);

// Divides each row of an int8 or uint8 tensor by its length. The result counts 128ths from the middle of its type.
Tensor quantized_l2_normalize(Builder& b, const Tensor& x);

}  // namespace weir::ops

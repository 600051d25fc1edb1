// Reductions over whole axes.
#pragma once

#include "weir/ops/elementwise.h"
#include "weir/ops/fixed_point.h"

namespace weir::ops {

struct Over {
  std::vector<size_t> axes;  // in increasing order
  bool keep = true;          // Whether they stay in the result, with an extent of 1.
};

// after(combination of before(x)). Either formula may be left out.
Tensor reduce(Builder& b, const Tensor& x, const Over& over, Op combine, const Unary& before = {},
              const Unary& after = {});

// The type that holds any sum of so many values: a float's own, or else an i32 if that will do, and otherwise an i64.
Scalar sum_type(Scalar type, int64_t count);

// Integers round towards zero, and their sums do not wrap.
Tensor mean(Builder& b, const Tensor& x, const Over& over, const Unary& before = {});

// The p-th root of the sum of the magnitudes to the p-th power. For integers and p above 1, that sum is a float64.
Tensor norm(Builder& b, const Tensor& x, const Over& over, int64_t p);

Tensor log_sum_exp(Builder& b, const Tensor& x, const Over& over);

// No reduction multiplies, so this is a tree of maps.
Tensor product(Builder& b, const Tensor& x, const Over& over);

// Of int8, uint8 or int16.
Tensor quantized_mean(Builder& b, const Tensor& x, const Over& over, Affine output);

struct Extreme {
  Op combine = Op::max;  // or min
  size_t axis = 0;
  bool keep = true;
  bool prefer_last = false;  // among equals
  Scalar type = Scalar::i64;
};

Tensor index_of_extreme(Builder& b, const Tensor& x, const Extreme& extreme);

}  // namespace weir::ops

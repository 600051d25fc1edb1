// Operators that pick the elements that a mask marks, which are those that are not zero. Unless the mask is a constant,
// their number is a size that the run measures.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// An i32 for each marked element: its row-major position.
Tensor marked_positions(Builder& b, const Tensor& mask);

// i64[marked elements, the mask's rank]
Tensor marked_coordinates(Builder& b, const Tensor& mask);

// The slices along `axis` that a vector marks. It may be shorter than the axis, and what it has more is ignored.
Tensor compress(Builder& b, const Tensor& x, size_t axis, const Tensor& mask);

}  // namespace weir::ops

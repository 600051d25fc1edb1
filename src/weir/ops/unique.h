// The different slices along an axis, in O(n log n) comparisons. Their number is a size that the run measures.
//
//   x        2 1 1 3 2     values  2 1 3
//   inverse  0 1 1 2 0     firsts  0 1 3
//                          counts  2 2 1
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// All but the values are vectors of i32.
struct Distinct {
  Tensor values;
  Tensor firsts;   // where each value first occurs in x
  Tensor inverse;  // for each slice of x, which of the values it is
  Tensor counts;
};

// The values are in ascending order if `sorted`, and otherwise in that of their first occurrences. Slices compare
// element by element. All NaNs are one value, which is larger than any number.
Distinct unique(Builder& b, const Tensor& x, size_t axis, bool sorted);

}  // namespace weir::ops

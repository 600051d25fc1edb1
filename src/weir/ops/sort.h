// Sorting, and the first few of a sorted order. Equal elements keep their order, and a NaN is larger than any number.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

enum class Direction { ascending, descending };

struct Sorted {
  Tensor values;
  Tensor indices;  // i32: where each was on the axis
};

// The first k of each line, in O(n log k) and no memory but the indices. With k = n it sorts. A run in which k is
// negative or more than n is refused.
Sorted top_k(Builder& b, const Tensor& x, size_t axis, const Extent& k, Direction direction = Direction::descending);

// k is one integer, which may come from data.
Sorted top_k(Builder& b, const Tensor& x, size_t axis, const Tensor& k, Direction direction = Direction::descending);

}  // namespace weir::ops

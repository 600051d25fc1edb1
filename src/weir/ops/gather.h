// Operators that pick elements by indices. A negative index counts from the end. One that is outside its axis is an
// Error if it is a constant, and moves to the edge if it comes from data. A run in which an open axis is too short for
// a constant index, or empty, is refused.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// Throws Error unless they are integers and, if constant, inside the axes of these extents, among which they take
// turns.
void require_indices(Builder& b, const Tensor& indices, const Extents& extents);

// An index of any integer type as an i32 inside an axis of `extent`.
Expr position_in(const Expr& index, const Extent& extent);

// The axes of `indices` take the place of `axis`. The first `batch_rank` axes of both are the same axes.
Tensor gather(Builder& b, const Tensor& x, size_t axis, const Tensor& indices, size_t batch_rank = 0);

// The result has the shape of `indices`: element i is x[i], but with indices[i] on `axis`.
Tensor gather_elements(Builder& b, const Tensor& x, size_t axis, const Tensor& indices);

// The last axis of `indices` holds coordinates on the axes of x that follow the `batch_rank` axes that both share.
Tensor gather_nd(Builder& b, const Tensor& x, const Tensor& indices, size_t batch_rank = 0);

struct OneHot {
  size_t axis = 0;  // The new one, in the result.
  Extent depth;
  Tensor on;  // Each has one element.
  Tensor off;
};

// Here an index outside [0, depth) is on nowhere.
Tensor one_hot(Builder& b, const Tensor& indices, const OneHot& form);

// Reverses the first lengths[n] elements along `axis`, where n is the position on `batch_axis`.
Tensor reverse_sequences(Builder& b, const Tensor& x, size_t axis, size_t batch_axis, const Tensor& lengths);

}  // namespace weir::ops

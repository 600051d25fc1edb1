// Operators that take tensors apart and put them together.
#pragma once

#include "weir/ops/gather.h"

namespace weir::ops {

// start:end:step as in Python: negative positions count from the end, and positions outside the axis move to its edge.
struct Slice {
  Extent start = 0;
  Extent end = INT64_MAX;
  int64_t step = 1;
};

// To measure a start or an end that comes from data. Positions beyond this range do what its ends do.
inline Interval slice_positions(const Extent& extent) { return {-extent.bound() - 1, extent.bound()}; }

// With a Slice for each axis.
Tensor slice(Builder& b, const Tensor& x, const std::vector<Slice>& slices);

// The sizes add up to the axis.
std::vector<Tensor> split(Builder& b, const Tensor& x, size_t axis, const Extents& sizes);

Tensor concatenate(Builder& b, const std::vector<Tensor>& pieces, int64_t axis);

}  // namespace weir::ops

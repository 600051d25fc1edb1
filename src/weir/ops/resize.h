// Resampling. Formats differ in where an output element lies in the input, down to the rounding, so they say it
// themselves. Positions outside the input move to its edge.
#pragma once

#include "weir/ops/sample.h"

namespace weir::ops {

// Where output element i lies along an axis of the input, as a float. A formula without sizes is worked out at compile
// time, and mostly becomes an index that stripes can follow. One with sizes needs the whole axis at once.
using Position = std::function<Expr(size_t axis, const Expr& i)>;

// Two extents whose ratio is that of these. They are fixed if it is the same in every run: 2*n and 4*n give 1 and 2.
std::pair<Extent, Extent> lowest_terms(const Extent& a, const Extent& b);

// Takes the element at or before each position.
Tensor resize_nearest(Builder& b, const Tensor& x, const Extents& shape, const Position& position);

// Blends the two elements around each position, on every axis. For int8, positions are multiples of 1/1024, at most
// two axes change, and only the result is rounded.
Tensor resize_linear(Builder& b, const Tensor& x, const Extents& shape, const Position& position);

// A filter along one axis, in floats.
struct Resampling {
  size_t axis = 0;
  Extent extent;  // of the result
  Filter filter;
  double width = 1;              // Above 1, the filter is stretched to average more elements, against aliasing.
  bool exclude_outside = false;  // Whether taps beyond the edge get no weight, rather than the edge's value.
};

// The weights of each position are scaled to add up to 1.
Tensor resize_filtered(Builder& b, const Tensor& x, const Resampling& form, const Position& position);

}  // namespace weir::ops

// A propagator takes a stripe of a part's output to the stripe of an input that it needs. Nobody writes one: it is
// the bounds of a load's indices. For a convolution that reads x[2*i0 + r0 - 1, i1] with r0 < 3:
//
//   output rows 4..5   ->   input rows 7..11
//   output rows 0..0   ->   input rows 0..1      row -1 is padding, and a guard keeps the load from it
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// One interval for each axis of a tensor.
using Box = std::vector<Interval>;

// Holds every element that the load reads while the part's variables stay in `stripe`.
Box propagate(const Graph& graph, const Expr& load, const Ranges& stripe);

// A row's number is an i32, and must still be one with a stripe or a window added to it.
constexpr int64_t kMostRows = 1 << 30;

// A tensor as stripes see it: `planes` blocks, each of `count` rows of `elements`. There is more than one plane only
// where the caller's layout puts another axis outside the rows, as NCHW does.
struct Rows {
  int64_t planes = 1;
  int64_t count = 1;
  int64_t elements = 1;
  Bytes bytes = 0;  // of one row in one plane
};

Rows rows_of(const Tensor& tensor);

// `select(guard, load, fill)` with a literal fill, or a bare load, whose guard is `true`; perhaps inside casts.
struct PaddedRead {
  Expr load;
  Expr guard;
  std::optional<Expr> fill;
};

std::optional<PaddedRead> as_padded_read(const Expr& e);

}  // namespace weir

// When each row of each tensor is written and last read, found by running a cascade's schedule on integers.
#pragma once

#include <map>

#include "weir/placement/placement.h"
#include "weir/schedule/cascade.h"

namespace weir {

// The time of what does not happen in this cascade.
constexpr int64_t kNever = -1;

// In a tensor of so many rows, this many neighbours share one lifetime, which covers those of them all. That is more
// than one only in a long tensor.
inline int64_t grain_of(int64_t rows) { return std::max<int64_t>(1, ceil_div(rows, kMostRounds)); }

// How many lifetimes a tensor has, and how many rows share one of them.
size_t lifetime_count(const Tensor& tensor);
int64_t rows_sharing(const Tensor& tensor, size_t lifetime);

struct Trace {
  int64_t duration = 0;                            // in steps
  std::map<TensorId, std::vector<Lifetime>> rows;  // For a recomputed tensor, by `recomputed_row`.
};

Trace trace_of(const Graph& graph, const Cascade& cascade);

// More than its steps only if the slot is recomputed.
int64_t rows_computed(const Cascade& cascade, size_t slot);

// When a row of the tensor is read, how far beyond it the slot `writer` has come: at most this many of its rows, from
// that row on, have been written. It is 0 if the writer never reaches a row that is yet to be read.
int64_t lead_over(const Cascade& cascade, size_t writer, TensorId tensor);

// The fewest rows in which a tensor that the cascade computes can roll, as a multiple of the height, or else all of its
// rows.
int64_t ring_rows(const Graph& graph, const Cascade& cascade, TensorId output);

}  // namespace weir

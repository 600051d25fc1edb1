// When each row of each tensor is written and last read, found by running a cascade's schedule on integers.
#pragma once

#include <map>

#include "weir/cascade/schedule.h"
#include "weir/placement/placement.h"

namespace weir {

// The time of what does not happen in this cascade.
constexpr int64_t kNever = -1;

struct Trace {
  int64_t duration = 0;                            // in steps
  std::map<TensorId, std::vector<Lifetime>> rows;  // For a recomputed tensor, by `recomputed_row`.
  std::vector<int64_t> rows_computed;              // by slot
};

Trace trace_of(const Graph& graph, const Cascade& cascade);

// The fewest rows in which the tensor can roll, as a multiple of the height, or else all of its rows.
int64_t ring_rows(const std::vector<Lifetime>& rows, int64_t height);

}  // namespace weir

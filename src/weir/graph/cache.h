// State that a run changes only in part, or whose size is open: a KV cache above all. It is stored at its capacity, so
// an element stays where it is as the cache grows, and an update (routine.h) writes what is new:
//
//   present = concat(past, rows)            next = update(kept, rows)
//   scores  = sum of q * present     ->     scores = sum of q * next
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// The state's two tensors have the model's own extents, and are no ports of the graph. Adds it to the graph's states,
// with an update if it is open or if that saves writing all of it.
Graph with_kept_state(Graph graph, State state);

}  // namespace weir

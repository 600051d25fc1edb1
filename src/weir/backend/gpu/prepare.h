// From an imported graph to those that a GPU's planner takes.
#pragma once

#include "weir/graph/graph.h"
#include "weir/target/target.h"

namespace weir::gpu {

// Channels last suits a convolution that sums over them, and the model's own order a chain of filters on planes. No
// tensor in the result has an axis of extent 1, so its last axis is the one along which it is contiguous.
Graph prepared(const Graph& graph, bool channels_last, const Gpu& gpu);

// With its pixels for columns, a convolution's tensor cores would have to be fed lane by lane.
bool has_planar_products(const Graph& graph, const Gpu& gpu);

}  // namespace weir::gpu

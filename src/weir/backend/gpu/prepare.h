// From an imported graph to those that a GPU's planner takes.
#pragma once

#include "weir/graph/graph.h"
#include "weir/target/target.h"

namespace weir::gpu {

// Channels last suits a convolution that sums over them, and the model's own order a chain of filters on planes, so
// there is a graph for each, if they differ and both suit the tensor cores. No tensor in them has an axis of extent 1,
// so its last axis is the one along which it is contiguous.
std::vector<Graph> prepared(const Graph& graph, const Gpu& gpu);

}  // namespace weir::gpu

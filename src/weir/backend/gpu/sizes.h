// A GPU's host code never waits for data, so it knows only the sizes that the caller gives.
#pragma once

#include "weir/graph/graph.h"

namespace weir::gpu {

// A loop that ends on data takes all the steps of its limit, and those after its end keep the values as they are.
// Throws Error for a loop without a limit, and for a size that depends on data.
Graph without_waits(Graph graph);

}  // namespace weir::gpu

// The audit of what stays inside a GPU's launch. Footprints give each workgroup its boxes symbolically, and a kernel
// clamps its indices to them, so a box that is too small would give wrong numbers and nothing else. Here propagators
// work out on integers what some workgroups really read: the first two and the last along each loop.
#pragma once

#include "weir/backend/gpu/launch.h"

namespace weir {

// Throws std::logic_error unless the tiles cover the output, and each read lies in the box that serves it.
void audit_tiles(const Graph& graph, const gpu::Launch& launch);

}  // namespace weir

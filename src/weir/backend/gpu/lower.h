// A plan as a module: its kernels, and an entry that launches them.
//
// A scan is a loop of launches. Both sides of a branch run, since the host does not wait for data, and then one's
// results are kept. Copies and calls are left as the CPU has them, for `offload`.
#pragma once

#include "weir/backend/gpu/plan.h"

namespace weir::gpu {

// The entry takes the inputs, the outputs, any state and any workspace.
Module lower(const LaunchPlan& plan, const Target& target);

}  // namespace weir::gpu

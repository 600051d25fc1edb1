// The parts of `promote` that move a buffer between a kernel and the function that launches it.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir::gpu {

// A parameter for which every launch passes a temporary of its own becomes an allocation in the kernel, of one
// workgroup's footprint. A temporary that stays gets a comment that says why, or is an Error if it declares a memory.
void pull_in_temporaries(Module& module, const Gpu& gpu);

// The reverse, for one of the kernel's allocations: each launch allocates it for all workgroups.
void push_out(Module& module, Function& kernel, const std::string& buffer);

}  // namespace weir::gpu

// The `arena` pass within a kernel: its workgroup buffers become views of one. Time is counted in barriers, so two
// buffers share bytes only if a barrier already stands between them, and sharing never needs another.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir::gpu {

// The size of that one buffer.
Bytes workgroup_bytes(const Function& kernel, const Gpu& gpu);

// Throws Error if they do not fit.
void merge_workgroup_buffers(const Module& module, Function& kernel, const Gpu& gpu);

}  // namespace weir::gpu

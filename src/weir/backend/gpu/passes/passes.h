#pragma once

#include "weir/passes/passes.h"

namespace weir::gpu {

// Those that a compile for a GPU runs, in order. One that has the name of a CPU's pass does the same on a CPU.
std::span<const Pass> passes();

}  // namespace weir::gpu

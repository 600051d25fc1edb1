#pragma once

#include "weir/passes/passes.h"

namespace weir::gpu {

// Those that a compile for a GPU runs, in order. All of a CPU's are among them.
std::span<const Pass> passes();

}  // namespace weir::gpu

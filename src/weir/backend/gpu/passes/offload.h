// Makes kernels of what a module would have the host do to memory, so that a function that was written for a CPU runs
// on a GPU too. Afterwards there are only kernels and an entry that launches them:
//
//   - Each call of a function that is not a kernel is replaced by its body.
//   - A `for parallel` of the entry becomes a kernel, whose grid shares its steps. Other statements become a kernel
//     of one workgroup.
//   - A `for reduce` around a parallel loop becomes serial.
//   - A kernel is given the constants that it reads.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// Throws Error for a row table, and for a launch that depends on data, which the host would have to wait for.
Module offload(Module module, const Target& target);

}  // namespace weir

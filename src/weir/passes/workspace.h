// The most bytes that each function holds at once, through its calls and branches. Nested allocations add;
// neighbours share:
//
//   allocate a: i8[100] {           112
//     allocate b: f32[10] { ... }   112 + 48   <- the peak, at alignment 16
//     allocate c: i8[8] { ... }     112 + 16
//   }
//
// Private buffers do not count. A function's own `workspace` parameter counts at its exact size; a callee's does not,
// since those bytes are the caller's.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// Sets Function::workspace. Throws Error if an extent has no constant bound, or if a size overflows.
Module workspace(Module module, const Target& target);

}  // namespace weir

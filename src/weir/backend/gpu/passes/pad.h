// Lengthens the rows of workgroup buffers where that takes a warp's accesses to different banks. It counts: it works
// out the addresses of the first warp at each access, with each of a few lengths, and takes the shortest of the best
// that fit. A row grows by whole vectors, so it runs after `coalesce`.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module pad(Module module, const Target& target);

namespace gpu {
// How many times as long as it need the worst access to a workgroup buffer takes: 1 if it has no bank conflicts.
double bank_turns(Function kernel, const std::string& name, const Gpu& gpu);
}  // namespace gpu

}  // namespace weir

// Simplifies every expression, knowing the ranges of loops and lets. Then decides the branches that are constant,
// opens loops of one step, and drops what has no effect: empty loops, and lets, views, allocations, functions and
// constants that nothing uses. Parameters stay as they are.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module simplify(Module module, const Target& target);

}  // namespace weir

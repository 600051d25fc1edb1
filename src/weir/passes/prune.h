// The second half of the `simplify` pass: dropping what has no effect on the entry's results.
#pragma once

#include "weir/ir/module.h"

namespace weir {

// Drops lets, views, allocations, functions and constants that nothing uses, and loops and branches that are empty.
// Names may hide others on the way in; they do not on the way out.
Module prune(Module module);

}  // namespace weir

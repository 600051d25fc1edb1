// What is known about integer variables at each statement of a walk over a function.
#pragma once

#include "weir/ir/bounds.h"
#include "weir/ir/module.h"

namespace weir {

// Call it on every statement in order, outer ones first. No name hides another, so nothing needs to be forgotten at
// the end of a block.
void learn_range(const Stmt& stmt, Ranges& ranges);

// The buffer with each extent at its upper bound. Throws Error if one has none.
Buffer at_largest(Buffer buffer, const Ranges& ranges);

}  // namespace weir

#pragma once

#include "weir/ir/module.h"

namespace weir {

// Checks the rules of expr.h and module.h that hold without running anything: names, types, ranks, arguments, and
// that nothing read-only is written. Throws an Error that names the function and the statement.
void verify(const Module& module);

}  // namespace weir

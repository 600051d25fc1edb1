// IR text as a model. The entry's read-only parameters are the inputs, and the rest are the outputs.
#pragma once

#include "weir/driver/compile.h"
#include "weir/ir/module.h"

namespace weir {

// Fills in the interface's ports. If they are shared, also their offsets, and the module gains an entry that finds
// them in the workspace. If the inputs are streamed, it gains one that first reads each of them whole.
Module with_interface(Module module, const Options& options, Interface& interface);

}  // namespace weir

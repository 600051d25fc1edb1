// Builds generated code with the user's C compiler, and runs it on this machine. The command is
//
//   $CC -O2 (the target's flags) $CFLAGS
//
// with `cc` for an unset CC. Throws Error if this machine cannot run the target, or if building or running fails.
#pragma once

#include <vector>

#include "weir/driver/compile.h"

namespace weir {

// The outputs of one inference. The inputs have the types and shapes that the interface states.
std::vector<Array> execute(const Artifacts& artifacts, const Target& target, const std::vector<Array>& inputs);

// The median time of one inference, with warm caches, on inputs that are random but always the same.
double median_seconds(const Artifacts& artifacts, const Target& target);

}  // namespace weir

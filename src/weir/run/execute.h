// Builds generated code and runs it: under QEMU for a microcontroller, and otherwise on this machine.
#pragma once

#include <vector>

#include "weir/driver/compile.h"
#include "weir/driver/measurement.h"

namespace weir {

// The outputs of one inference. The inputs have the types and shapes that the interface states.
std::vector<Array> execute(const Artifacts& artifacts, const Target& target, const std::vector<Array>& inputs,
                           const Progress& progress = ignore_progress);

// The cost of one inference, on inputs that are random but always the same.
Measurement measure(const Artifacts& artifacts, const Target& target, const Progress& progress = ignore_progress);

}  // namespace weir

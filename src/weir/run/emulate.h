// Runs generated code under QEMU, on the board that stands in for its target. Inputs and outputs are raw arrays, end
// to end. Throws Error if a tool is missing, or if the code faults, strays or hangs.
#pragma once

#include <vector>

#include "weir/driver/compile.h"
#include "weir/driver/measurement.h"
#include "weir/run/board.h"
#include "weir/run/harness.h"

namespace weir {

std::vector<std::byte> run_emulated(const Artifacts& artifacts, const Target& target, const Inference& inference,
                                    const Progress& progress);

Counts count_emulated(const Artifacts& artifacts, const Target& target, const Inference& inference,
                      const Progress& progress);

}  // namespace weir

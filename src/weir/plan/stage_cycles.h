// A plan's cycles, layer by layer.
#pragma once

#include "weir/plan/plan.h"

namespace weir {

// By cascade and slot. Calls and traffic are priced for a whole cascade, so its slots share them in proportion to
// their kernels' cycles.
std::vector<std::vector<double>> stage_cycles(const Plan& plan, const Target& target);

}  // namespace weir

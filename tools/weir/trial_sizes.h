// The values of a model's dimensions at which `weir verify` compares it.
#pragma once

#include "weir/driver/dim_values.h"

namespace weir {

// The highest, the lowest and some between them, each as near as the requirements allow, and none twice. A model
// without dimensions has one. Throws Error if it finds no values that meet the requirements.
std::vector<DimValues> trial_sizes(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                                   uint32_t seed);

}  // namespace weir

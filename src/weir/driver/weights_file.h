// NAME.weights starts with a stamp, which holds a digest of all that follows it:
//
//   Weir weights 5d41402abc4b2a76
//
// The generated code holds the same text, so it tells its own file from another build's by comparing these few bytes.
#pragma once

#include <string_view>

#include "weir/driver/compile.h"
#include "weir/ir/module.h"

namespace weir {

inline constexpr std::string_view kWeightsMagic = "Weir weights ";

// Moves the module's weights into a file among the artifacts, and describes that in their interface.
Module with_weights_file(Module module, Bytes alignment, Artifacts& artifacts);

}  // namespace weir

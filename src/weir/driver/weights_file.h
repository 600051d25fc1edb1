// NAME.weights starts with a stamp, which holds a digest of all that follows it:
//
//   Weir weights 5d41402abc4b2a76
//
// The generated code holds the same text, so it tells its own file from another build's by comparing these few bytes.
#pragma once

#include <string_view>

#include "weir/driver/compile.h"
#include "weir/graph/graph.h"
#include "weir/ir/module.h"

namespace weir {

inline constexpr std::string_view kWeightsMagic = "Weir weights ";

// Throws an Error that says what to do if the options and the target cannot have so many bytes of weights.
void require_room_for_weights(Bytes bytes, const Options& options);

// The same before any work, for the graph's constants.
void require_room_for_weights(const Graph& graph, const Options& options);

// Moves the module's weights into a file among the artifacts, and describes that in their interface.
Module with_weights_file(Module module, const Options& options, Artifacts& artifacts);

}  // namespace weir

#pragma once

#include "weir/graph/graph.h"

namespace weir {

// Whether the part is a contraction whose weights follow the output's innermost axis, and not the axis named `rows`.
// Those rows are then a tile's pixels, which stop exactly at the last live one, and not its lanes.
bool weighs_channels(const Graph& graph, const Part& part, const std::string& rows);

}  // namespace weir

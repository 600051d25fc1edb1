// `weir plan` for a GPU: each launch with its tiles, and the front.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/driver/compile.h"

namespace weir {

nlohmann::ordered_json gpu_report(const Graph& graph, const Options& options, bool with_maps);

}  // namespace weir

// What `weir plan --json` says of the graph itself, on any target. Tensors are numbered within their graph or subgraph.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/graph/graph.h"

namespace weir {

// Of the whole graph, as in the manifest.

// The keys `inputs`, `outputs` and `states`.
nlohmann::ordered_json ports_report(const Graph& graph);

// The keys `reads`, `writes`, `macs` and `weight_bytes`; for a routine also `routine`, and a scan's `steps`.
nlohmann::ordered_json part_report(const Graph& graph, const Part& part);

}  // namespace weir

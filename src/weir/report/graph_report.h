// What `weir plan --json` says of the graph itself, on any target. Tensors are numbered within their graph or subgraph.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/graph/graph.h"

namespace weir {

// Tensors are given by their numbers.
void to_json(nlohmann::ordered_json& json, TensorId tensor);

// The keys `inputs`, `outputs` and `states`.
nlohmann::ordered_json ports_report(const Graph& graph);

// The keys `reads`, `writes`, `macs` and `weight_bytes`; for a routine also `routine`, and a scan's `steps`.
nlohmann::ordered_json part_report(const Graph& graph, const Part& part);

// "columns 7-20 by 7", or nothing for a part outside loops over columns and channels.
std::string piece_text(const Part& part);

}  // namespace weir

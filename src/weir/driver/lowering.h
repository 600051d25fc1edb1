// From a graph to the module of its chosen plan.
#pragma once

#include "weir/driver/compile.h"
#include "weir/graph/graph.h"
#include "weir/passes/library.h"

namespace weir {

struct Lowered {
  Module module;
  BanksOfWeights banks;
};

// The graph is as `load_model` gives it. What the header and the manifest say of the plan goes into `artifacts`.
Lowered plan_and_lower(const Graph& graph, const Options& options, Artifacts& artifacts);

}  // namespace weir

// Cuts the graph's parts, in their order, into cascades.
#pragma once

#include "weir/plan/cost.h"

namespace weir {

struct PricedCascade {
  Cascade cascade;
  Price price;
  std::vector<Usage> usage;  // by slot, if the target has banks
};

// A plan without its offsets.
struct Draft {
  std::vector<PricedCascade> cascades;
  double cycles = 0;
};

// Three fronts: with rings alone, with rows scattered wherever they can be, and with a mixture. Prices only estimate
// what placement will reach, and a mixture's are the most hopeful, so no front is allowed to prune another. One
// more draft is the smallest if breaks between cascades are charged for the gaps that they tend to leave.
//
// The search is quicker if only plans with a workspace below `ceiling` are wanted.
std::vector<Draft> search_cascades(const Graph& graph, const Target& target, Io io, Bytes ceiling = INT64_MAX);

// Each part on its own.
Draft without_cascades(const Graph& graph, const Target& target, Io io);

}  // namespace weir

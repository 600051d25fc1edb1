// How a back end tells the search what it may choose from.
#pragma once

#include "weir/plan/draft.h"

namespace weir {

enum class Depth : uint8_t {
  parts,  // Each part runs alone, in one way.
  rows,
  stripes,  // Subgraphs get loops over columns and channels too. The graph itself has been given its own.
};

struct SearchSpace {
  const Graph& graph;
  const Liveness& liveness;
  const Target& target;
  Io io = Io::separate;
  Depth depth = Depth::rows;
  Bytes ceiling = INT64_MAX;  // Larger workspaces are of no interest.
};

using Candidate = std::shared_ptr<const PricedCascade>;

// Takes a cascade of the parts from `begin` on. All that end at `begin` must have come before it.
using Offer = std::function<void(size_t begin, const Candidate& candidate)>;

}  // namespace weir

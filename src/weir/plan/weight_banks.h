// Where each stage's weights are stored, and which stages copy theirs into scratch.
#pragma once

#include "weir/plan/draft.h"

namespace weir {

// Gives the drafts their traffic, and fills the target's banks for weights, the fastest with those that are read most
// often. Where copying some weights pays, the result has the draft both with and without, since a copy needs RAM.
// Without any banks, the drafts are unchanged.
std::vector<Draft> with_weights_placed(std::vector<Draft> drafts, const Graph& graph, const Target& target,
                                       CostModel& costs);

}  // namespace weir

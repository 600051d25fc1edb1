// Where stripes of columns and channels would lower a model's peak. A search for cascades is too slow to repeat for
// every way of cutting, so runs are sized from their windows alone, and only the best few sets of cuts go on to it.
#pragma once

#include "weir/rewrite/stripes.h"

namespace weir {

// Each set aims at a lower peak than the one before, with the least added work and the fewest clones that reach it.
// There are none if rows alone do about as well.
std::vector<std::vector<Striping>> choose_stripings(const Graph& graph, Io io);

}  // namespace weir

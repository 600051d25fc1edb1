// Where loops over columns and channels would lower a model's peak. A search for cascades is too slow to repeat for
// every way of cutting, so runs are sized from their windows alone, and only the best few sets of loops go on to it.
#pragma once

#include "weir/plan/draft.h"

namespace weir {

// Each set aims at a lower peak than the one before, with the least added work and the fewest kernels that reach it.
// There are none if rows alone do about as well.
std::vector<std::vector<StripeLoop>> choose_loops(const Graph& graph, Io io);

// The estimates miss some bytes. Where a draft with these loops has its peak in one, these have the next narrower
// stripes.
std::optional<std::vector<StripeLoop>> narrowed_at_peak(std::vector<StripeLoop> loops, const Draft& draft);

}  // namespace weir

// Cuts a graph's parts, in their order, into cascades. The target's back end offers the candidates with their prices,
// and dynamic programming combines them.
#pragma once

#include "weir/plan/draft.h"

namespace weir {

// Three fronts: with rings alone, with rows scattered wherever they can be, and with a mixture. Prices only estimate
// what placement will reach, and a mixture's are the most hopeful, so no front is allowed to prune another. One
// more draft is the smallest if breaks between cascades are charged for the gaps that they tend to leave.
std::vector<Draft> search_cascades(const Form& form, const Target& target, Io io);

// Only those with a smaller workspace than this. It looks harder for them in subgraphs.
std::vector<Draft> search_below(Bytes ceiling, const Form& form, const Target& target, Io io);

// Each part on its own.
Draft without_cascades(const Form& form, const Target& target, Io io);

}  // namespace weir

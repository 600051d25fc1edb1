// Runs a block of claims on a shadow of the memory.
//
// A long loop is not run step by step. Its steps are divided until every claim keeps one pace (graph/pace.h), and what
// one owner writes lies apart from all that others touch. Each owner's claims then repeat themselves, so two periods
// prove them all. Of the rest, a whole tensor's rows are written and read as one stretch, and a ring is left as the
// last period leaves it. Steps for which any of that fails are divided again, and a few are simply run, so a fault is
// always reported from the step that has it.
#pragma once

#include "weir/lower/claim.h"

namespace weir {

// The block holds only claims, and the loops, branches and lets around them. Variables that it does not declare stand
// at 0. Throws std::logic_error if a claim is false.
void judge(Block block, const std::vector<Claim>& claims, const std::vector<Constant>& tables);

}  // namespace weir

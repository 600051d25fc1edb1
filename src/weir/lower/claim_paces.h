// How the claims in a loop move from step to step, read off the expressions in the loop alone.
#pragma once

#include "weir/lower/claim.h"

namespace weir {

struct ClaimPace {
  Pace rows;

  // Its addresses move with its rows, as in a whole tensor. Otherwise they come round again, as in a ring.
  bool sweeps = false;
};

// By number, for each claim that may touch a row while the loop's variable is in `steps`. Nothing unless they all keep
// a pace there. No variable from outside the loop may be left in it.
std::optional<std::map<size_t, ClaimPace>> paces_of_claims(const For& loop, Interval steps,
                                                           const std::vector<Claim>& claims);

}  // namespace weir

// Which bytes of a plan's workspaces hold what, and when. Time counts steps: a stage's turn, or a GPU's launch. The
// caller fills the inputs in the first step and takes the outputs in the last. Each peel of a loop shows one stripe.
//
//   step_cycles   for each step
//   cascades      for each, [first step, last step]
//   workspaces    for each memory: `bytes`, `memory` if the target names it, and `holdings`
//   a holding     `storage`, `layers` or `port`, perhaps `piece`, and `blocks` of [offset, bytes, first, last]
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/plan/plan.h"

namespace weir {

nlohmann::ordered_json memory_map(const Plan& plan, const Target& target);

// As `weir plan` spells it.
std::string name_of(Home::Kind kind);

}  // namespace weir

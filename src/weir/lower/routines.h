// Scans, branches and calls. A subgraph's cascades are written out in the entry, like the model's own. On a CPU:
//
//   copy the initial values to the results          view condition: bool[1] = ...
//   for step in 0..steps { the body's cascades }    if condition[0] { cascades } else { cascades }
#pragma once

#include "weir/lower/leaves.h"
#include "weir/plan/routine_plan.h"

namespace weir {

// What a routine needs of the cascade that it is in.
struct Setting : Lowering {
  Place scratch;
  std::function<Block(const Plan& plan, const Views& views)> lower_subgraph;
  int64_t tasks = 1;
};

// All of a whole stage, or step y of a striped one.
Block lower_routine(const Slot& slot, const Expr& y, const Setting& setting);

}  // namespace weir

// The ways for tasks to divide one stage's kernel. Each takes a run of whole register tiles, so every element goes
// through the very instructions that it would on one thread.
#pragma once

#include "weir/schedule/cascade.h"
#include "weir/target/target.h"

namespace weir {

struct Division {
  Split split = Split::none;
  double share = 1;    // of the stage's cycles, for the task that has the most
  double traffic = 0;  // The cycles that this task adds, over all of the stage's calls, by sharing data with others.
};

// None if the slot's kernel cannot be divided.
std::vector<Division> divisions_of(const Graph& graph, const Slot& slot, int64_t height, int64_t tasks,
                                   const Target& target);

// Whether the slot's calls stand alone in its turn. Those of recomputed rows and of their reader do not.
bool can_split(const Cascade& cascade, const Slot& slot);

// The fastest, for a slot that takes `cycles` in all on one thread.
Division best_division(const Graph& graph, const Slot& slot, int64_t height, double cycles, int64_t tasks,
                       const Target& target);

}  // namespace weir

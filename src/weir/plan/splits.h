// The ways for tasks to divide one stage's kernel. Each takes a run of whole register tiles, so every element goes
// through the very instructions that it would on one thread.
#pragma once

#include "weir/schedule/schedule.h"
#include "weir/target/target.h"

namespace weir {

// A map has no tiles, so its innermost axis is dealt out in blocks of this many elements, which are whole vectors.
constexpr int64_t kMapBlock = 256;

// What it costs a task to fetch a byte that only another core's cache, or the shared one, holds.
constexpr double kSharedByteCycles = 0.06;

struct Division {
  Split split = Split::none;
  double share = 1;    // of the stage's cycles, for the task that has the most
  double traffic = 0;  // The cycles that this task adds, over all of the stage's calls, by sharing data with others.
};

// The fastest, for a slot that takes `cycles` in all on one thread.
Division best_division(const Graph& graph, const Slot& slot, int64_t height, double cycles, int64_t tasks,
                       const Target& target);

}  // namespace weir

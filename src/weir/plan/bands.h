// Cuts a cascade into bands of rows, one for each task. The rows of what leaves the cascade are dealt out evenly, and
// propagators give each stage before it the rows that a band needs. For two 3x3 convolutions `a` and `b` of 8 rows:
//
//             a      b
//   task 0   0-4    0-3       Rows 3 and 4 of `a`, the halo, are computed twice.
//   task 1   3-7    4-7       So each task has a ring of its own for `a`, and they share only `b`.
//
// A task runs the cascade's own schedule without the other bands' steps, so its rings are as large as the cascade's.
#pragma once

#include "weir/plan/cost.h"

namespace weir {

// Whether the part is a scan whose steps can run at once.
bool has_independent_steps(const Part& part);

// Whether the stage gives rows, each of which needs no step but its own.
bool goes_in_any_order(const Stage& stage);

// Of a cascade with rings whose stages are the parts from `begin` on. Nothing if a stage needs its steps in order, or
// if two bands need one row of a tensor that leaves the cascade. `head_start` is the part of the rows that task 0 can
// do before the others begin.
std::optional<Cascade> in_bands(const Graph& graph, const Liveness& liveness, Cascade cascade, size_t begin,
                                int64_t tasks, double head_start = 0);

}  // namespace weir

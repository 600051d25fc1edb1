// Writes out each peel of an outer loop as a loop of its own, with tensors of just its size. The search prices a loop
// once, at its widest. Placement does better with each peel apart: stripes at the edges are narrower, a piece of the
// output takes no bytes until its peel runs, and the last stripe frees the loop's inputs row by row.
#pragma once

#include "weir/plan/draft.h"

namespace weir {

// The result's graph has the stages' own parts, which lack the guards that padding rows stand for.
Draft peeled(const Draft& draft);

}  // namespace weir

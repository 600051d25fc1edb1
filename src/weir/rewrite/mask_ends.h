// Lets a causal mask save its half. Where each line of a tensor is a constant from some position on, and sums or maxima
// along the line gain nothing from that constant, those positions become a tensor of their own:
//
//   e[i0, i1] = select(i1 <= i0, exp(s[i0, i1]), 0)       ends[i0]  = i0 + 1
//                                                         e[i0, i1] = select(i1 < ends[i0], exp(s[i0, i1]), 0)
//   y[i0, i1] = add of e[i0, r0] * v[r0, i1]              y[i0, i1] = add of select(r0 < ends[i0], e[i0, r0], 0) *
//   v[..]
//
// Kernels read such masks back as the ends of their loops (graph/masks.h). So a NaN in v no longer reaches the rows
// from which the mask hides it.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// It takes a graph that is rewritten, and keeps it so.
Graph with_mask_ends(Graph graph);

}  // namespace weir

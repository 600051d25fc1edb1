// Rewrites that spend time or code to save memory. Each takes a graph that is rewritten and in order, and keeps it so.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// All of those below.
Graph lean(Graph graph);

// A map whose input is kept anyway is computed again for each of its readers, and parts run only when they are needed.
// So a layer norm is not held while the keys and values are made from it, and the queries roll.
Graph rematerialize_maps(Graph graph);

// A call whose lines are independent, such as a Fourier transform of each frame, becomes a scan over them, which rolls.
Graph scan_over_lines(Graph graph);

// A state's next value that must wait for the old one's last reader is copied into place right after that reader, and
// not at the end of the run.
Graph keep_state_early(Graph graph);

}  // namespace weir

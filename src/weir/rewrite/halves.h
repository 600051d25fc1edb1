// Importers compute float16 and bfloat16 in float32, between a map that widens and one that rounds. A CPU multiplies
// only float32, so a result that the graph computes stays that wide once it is rounded, and its readers need no maps:
//
//   t1 = cast<f16>(t0[i])                  t1 = cast<f32>(cast<f16>(t0[i]))
//   t2 = cast<f32>(t1[i])           ->
//   t3 = max(0.0, t2[i])                   t3 = max(0.0, t1[i])
//   t4 = cast<f16>(t3[i])                  (t3 is rounded already)
//
// The other rewrites then meet the graph of a float32 model. Weights, inputs, outputs and state keep their 16 bits.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// No value changes.
Graph with_wide_results(Graph graph);

}  // namespace weir

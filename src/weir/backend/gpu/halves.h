// Importers compute float16 and bfloat16 in float32, between a map that widens and one that rounds. A GPU wants the
// narrow values in its memories, and a tensor core takes nothing else. So a widening moves to the readers:
//
//   t1 = cast<f32>(t0[i])                          t1 = t0[i]
//   t2 = select(i < 8, t1[i], 0.0) * 2.0     ->    t2 = cast<f32>(select(i < 8, t1[i], f16(0.0))) * 2.0
//
#pragma once

#include "weir/graph/graph.h"
#include "weir/ir/narrow.h"

namespace weir::gpu {

// No value changes.
Graph with_narrow_tensors(Graph graph);

// A sum of products of halves that ends as a half is rounded once, and not after each operator of its epilogue.
Graph with_single_roundings(Graph graph);

}  // namespace weir::gpu

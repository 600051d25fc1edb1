// An extent's bound follows from those of its sizes, and a requirement may know a lower one. With past in 0..2047 and
// new in 1..128, past + new reaches 2,175; but if it must equal a dimension in 1..2048, then 2,048 rows are enough.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// Shortens each axis that is never longer than `extent` to the bound that the requirements give it, in tensors and in
// reductions. What the caller or a routine sees keeps its shape.
Graph tightened(Graph graph, const Extent& extent);

}  // namespace weir

// The caller's arrays are dense at their extents, and end where their live elements do. A map keeps exactly to its
// extents, so it reads and writes them as they are. A reduction's tiles reach further, and a routine sees the bounds,
// so those work on a copy. A product with weights may write its open rows itself, as a language model does its logits.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// Sets Tensor::dense, and adds the copies. The reader of a streamed input puts each piece in its place itself.
Graph with_dense_ports(Graph graph, Io io);

// For a GPU, where every open input and output goes through a copy, and the caller's array is a plain vector.
Graph with_flat_ports(Graph graph);

}  // namespace weir

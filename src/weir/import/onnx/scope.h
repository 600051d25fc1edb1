// Builds a graph of an ONNX model, node by node. Names are known in a scope:
//
//   the main graph          its own
//   a graph in an attribute its own, and then those of the scopes around its node
//   a function's body       only its own; a call builds the body in place, with the caller's attributes
#pragma once

#include "weir/import/onnx/model.h"

namespace weir::onnx {

// Builds the graph with the builder of the node that holds it, and returns its outputs.
Items import_items(const Subgraph& subgraph, Builder& builder, const Items& inputs);
Tensors import_graph(const Subgraph& subgraph, Builder& builder, const Tensors& inputs);

// How many of the nodes that have been built so far, in any graph of its model, took a size from their inputs' values.
int64_t measuring_nodes(const Subgraph& subgraph);

Tensors import_main_graph(const Model& model, const ImportOptions& options, Builder& builder, ops::Noise& noise,
                          const Tensors& inputs);

}  // namespace weir::onnx

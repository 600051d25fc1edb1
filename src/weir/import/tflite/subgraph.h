// Builds a subgraph's nodes in order, wherever it is run from.
#pragma once

#include "weir/import/import.h"

#include "weir/import/tflite/variables.h"
#include "weir/ops/noise.h"

namespace weir::tflite {

// What all subgraphs share.
struct Context {
  const schema::ModelT& model;
  const Array& file;
  const ImportOptions& options;
  Variables variables;
  ops::Noise noise;
  std::vector<int32_t> open;      // the subgraphs that are being built, the outermost first
  std::set<int32_t> called_once;  // by CALL_ONCE, so far
};

// Gives the subgraph's outputs.
Tensors build_subgraph(Builder& b, Context& context, int32_t index, const Tensors& inputs);

std::string tensor_place(const schema::TensorT& tensor);

}  // namespace weir::tflite

// Finds the patterns in which TensorFlow's converter spells loops and lists, among the nodes of one subgraph.
#pragma once

#include <tflite_generated.h>

#include "weir/support/array.h"

namespace weir::tflite {

struct Matcher {
  const schema::ModelT& model;
  const schema::SubgraphT& graph;
  const Array& file;

  // The node whose only output is this tensor, or null.
  const schema::OperatorT* writer(int32_t tensor) const;
  // The inputs of that node, if it is such a builtin and has so many.
  const int32_t* operands(int32_t tensor, schema::Builtin builtin, size_t count) const;
  // How often nodes and outputs read the tensor.
  int64_t uses(int32_t tensor) const;

  // The values of an int32 constant. It is empty for any other tensor.
  std::vector<int64_t> integers(int32_t tensor) const;
  bool holds_only(int32_t tensor, int64_t value) const;
  // Whether `next` is `tensor` + 1.
  bool is_successor(int32_t next, int32_t tensor) const;
};

}  // namespace weir::tflite

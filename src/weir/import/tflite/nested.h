// What loops and branches share.
#pragma once

#include "weir/import/tflite/subgraph.h"

namespace weir::tflite {

// The variables that a loop or a branch may assign go into and out of it behind its own values.
class CarriedVariables {
 public:
  CarriedVariables(Node& node, const std::vector<int32_t>& subgraphs)
      : variables_(node.context.variables), numbers_(variables_.assigned_in(subgraphs)) {}

  Tensors appended_to(Tensors values) const;
  Tensors taken_from(Tensors values) const;

 private:
  Variables& variables_;
  std::vector<size_t> numbers_;
};

// Builds a subgraph that may run any number of times.
Tensors build_inside(Node& node, int32_t subgraph, const Tensors& inputs);

// The types and extents that the subgraph would give. It has no effect on a run, and the tensors must not be read.
Tensors forms_given_by(Node& node, int32_t subgraph, const Tensors& inputs);

}  // namespace weir::tflite

#include "weir/import/tflite/nested.h"

#include <utility>

namespace weir::tflite {

Tensors CarriedVariables::appended_to(Tensors values) const {
  for (const Tensor& value : variables_.values_of(numbers_)) values.push_back(value);
  return values;
}

Tensors CarriedVariables::taken_from(Tensors values) const {
  variables_.set_values(numbers_, std::span(values).last(numbers_.size()));
  values.resize(values.size() - numbers_.size());
  return values;
}

Tensors build_inside(Node& node, int32_t subgraph, const Tensors& inputs) {
  const bool outside = std::exchange(node.context.variables.in_control_flow, true);
  Tensors results = build_subgraph(node.builder, node.context, subgraph, inputs);
  node.context.variables.in_control_flow = outside;
  return results;
}

// A scan without results leaves nothing in the graph, not even what its step requires of the sizes.
Tensors forms_given_by(Node& node, int32_t subgraph, const Tensors& inputs) {
  const CarriedVariables variables(node, {subgraph});
  const Tensors before = variables.appended_to({});
  Tensors forms;
  node.builder.scan(0, {}, {}, [&](const Tensors&, const Tensors&) {
    forms = build_inside(node, subgraph, inputs);
    return Tensors();
  });
  variables.taken_from(before);
  return forms;
}

}  // namespace weir::tflite

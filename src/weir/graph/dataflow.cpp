#include "weir/graph/dataflow.h"

namespace weir {

Dataflow::Dataflow(const Graph& graph)
    : graph_(graph), producers_(graph.tensors.size()), readers_(graph.tensors.size()), inputs_(graph.parts.size()) {
  update(0, graph.parts.size());
}

void Dataflow::update(size_t begin, size_t end) {
  for (size_t position = begin; position < end; ++position) {
    for (const TensorId input : inputs_[position]) readers_[input].erase(position);
    inputs_[position] = inputs_of(graph_, graph_.parts[position]);
    for (const TensorId input : inputs_[position]) readers_[input].insert(position);
    for (const TensorId output : outputs_of(graph_.parts[position])) producers_[output] = position;
  }
}

}  // namespace weir

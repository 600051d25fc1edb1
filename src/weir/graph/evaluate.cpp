#include "weir/graph/evaluate.h"

#include "weir/interpreter/tabulate.h"
#include "weir/support/error.h"

namespace weir {
namespace {

Arrays arrays_of(const Graph& graph) {
  return [&graph](const std::string& name) -> const Array& {
    const std::optional<Array>& data = graph.tensors[tensor_named(name)].data;
    if (!data) throw std::logic_error("internal error: a tensor is evaluated before its inputs");
    return *data;
  };
}

}  // namespace

Array evaluate(const Graph& graph, const Part& part) {
  return tabulate(output_axes(graph, part), part.value, arrays_of(graph), part.reduction);
}

Array evaluate(const Graph& graph, const std::vector<Axis>& axes, const Expr& e) {
  return tabulate(axes, e, arrays_of(graph));
}

std::vector<Array> evaluate(Graph graph, const std::vector<Array>& inputs) {
  ensure(inputs.size() == graph.inputs.size(), "there is an array for each input");
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& tensor = graph.tensors[graph.inputs[i].tensor];
    tensor.data = inputs[i].reshaped(tensor.shape);
  }
  for (const Part& part : graph.parts) graph.tensors[part.output].data = evaluate(graph, part);
  std::vector<Array> outputs;
  for (const auto& [port, tensor] : graph.outputs) {
    const std::optional<Array>& data = graph.tensors[tensor].data;
    outputs.push_back(data ? data->reshaped(port.shape) : Array(port.type, port.shape, {}));
  }
  return outputs;
}

}  // namespace weir

#include "weir/graph/routine.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// The tensor that the part copies, if every element keeps its position.
std::optional<TensorId> reshaped_tensor(const Graph& graph, const Part& part) {
  if (part.value.op() != Op::load || part.reduction) return std::nullopt;
  const Tensor& source = graph.tensors[tensor_of(part.value)];
  const Shape& shape = graph.tensors[part.output].shape;
  const Ranges ranges = ranges_of(graph, part);
  const bool in_place = simplify(flatten(part.value.args(), source.shape), ranges) ==
                        simplify(flatten(index_of(output_axes(graph, part)), shape), ranges);
  const bool is_whole = element_count(source.shape) == element_count(shape) && in_place &&
                        extents_of(source).product() == extents_of(graph.tensors[part.output]).product();
  return is_whole ? std::optional(source.id) : std::nullopt;
}

}  // namespace

Graph drop_reshapes(Graph graph) {
  std::map<TensorId, const Part*> producers;
  for (const Part& part : graph.parts) producers[part.output] = &part;
  const auto source_of = [&](TensorId tensor) {
    return (producers.contains(tensor) ? reshaped_tensor(graph, *producers.at(tensor)) : std::nullopt).value_or(tensor);
  };
  const auto redirect_output = [&](TensorId& output) {
    const TensorId source = source_of(output);
    if (!graph.tensors[source].data && !is_input(graph, source) && !is_output(graph, source)) output = source;
  };
  for (Boundary& output : graph.outputs) redirect_output(output.tensor);
  for (State& state : graph.states) redirect_output(state.after);
  for (Part& part : graph.parts) {
    if (!part.routine) continue;
    Routine routine = *part.routine;
    for (TensorId& operand : routine.operands) operand = source_of(operand);
    part = part_for(std::move(routine), part.layers);
  }
  return without_dead_parts(std::move(graph));
}

}  // namespace weir

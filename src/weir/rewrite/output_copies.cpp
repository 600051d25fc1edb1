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
  return in_place && element_count(source.shape) == element_count(shape) ? std::optional(source.id) : std::nullopt;
}

}  // namespace

Graph drop_output_copies(Graph graph) {
  for (Boundary& output : graph.outputs) {
    const auto copy = std::ranges::find(graph.parts, output.tensor, &Part::output);
    const std::optional<TensorId> source = copy == graph.parts.end() ? std::nullopt : reshaped_tensor(graph, *copy);
    if (!source || graph.tensors[*source].data || is_input(graph, *source) || is_output(graph, *source)) continue;
    output.tensor = *source;
  }
  return without_dead_parts(std::move(graph));
}

}  // namespace weir

#include "weir/rewrite/batch_loop.h"

#include <algorithm>
#include <utility>

#include "weir/graph/routine.h"
#include "weir/rewrite/formula.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// The part for the first item of the batch, if it makes every item in the same way from that item alone.
std::optional<Part> for_one_item(const Graph& graph, const Part& part) {
  const Expr item = variable(output_axes(graph, part).front().name);
  bool separable = true;
  const auto from_first = [&](const Expr& node) {
    if (node.op() != Op::load || graph.tensors[tensor_of(node)].data) return node;
    Index index = node.args();
    separable = separable && std::exchange(index.front(), 0) == item;
    return with_args(node, index);
  };
  Part result = transform(graph, part, [&](const Expr& formula) {
    Expr first = transform(formula, from_first);
    separable = separable && !uses(first, item.name());
    return first;
  });
  return separable ? std::optional(std::move(result)) : std::nullopt;
}

// The graph for one item, if each tensor that is not constant has the batch as its first axis.
std::optional<Graph> item_graph(const Graph& graph, const Extent& batch) {
  Graph body{graph.tensors, graph.parts, graph.inputs, graph.outputs};
  std::vector<TensorId> batched = inputs_of(graph);
  for (const Part& part : graph.parts) batched.push_back(part.output);
  for (const TensorId output : outputs_of(graph)) batched.push_back(output);
  for (const TensorId id : batched) {
    const Tensor& tensor = graph.tensors[id];
    if (tensor.rank() == 0 || extents_of(tensor).front() != batch || bytes_of(tensor) == 0) return std::nullopt;
    Extents extents = extents_of(tensor);
    extents.front() = 1;
    set_extents(body.tensors[id], extents);
    body.tensors[id].row_axis.reset();
  }
  for (Part& part : body.parts) {
    std::optional<Part> one = for_one_item(graph, part);
    if (!one) return std::nullopt;
    part = std::move(*one);
  }
  for (std::vector<Boundary>* side : {&body.inputs, &body.outputs}) {
    for (Boundary& boundary : *side) {
      boundary.port.shape = body.tensors[boundary.tensor].shape;
      boundary.port.extents = {};
    }
  }
  return body;
}

}  // namespace

Graph loop_over_batch(Graph graph) {
  const auto is_routine = [](const Part& part) { return part.routine != nullptr; };
  const auto slides = [&](const Part& part) { return slides_a_window(graph, part); };
  if (!graph.states.empty() || graph.inputs.empty() || std::ranges::any_of(graph.parts, is_routine) ||
      std::ranges::none_of(graph.parts, slides)) {
    return graph;
  }
  const Extents first = extents_of(graph.tensors[graph.inputs.front().tensor]);
  const Extent batch = first.empty() ? Extent(1) : first.front();
  std::optional<Graph> body = batch.bound() > 1 ? item_graph(graph, batch) : std::nullopt;
  if (!body) return graph;

  Scan scan{.body = choose_row_axes(std::move(*body)), .steps = batch.bound(), .sequences = graph.inputs.size()};
  if (!batch.is_fixed()) scan.count = batch.expr();
  graph.parts = {part_for({std::move(scan), inputs_of(graph), outputs_of(graph)}, {"batch"})};
  return choose_row_axes(std::move(graph));
}

}  // namespace weir

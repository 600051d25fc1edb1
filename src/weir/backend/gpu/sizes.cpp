#include "weir/backend/gpu/sizes.h"

#include "weir/graph/routine.h"
#include "weir/support/error.h"

namespace weir::gpu {

namespace {

// A graph with the inputs of another, and nothing else.
Graph with_inputs_of(const Graph& body) {
  Graph graph;
  for (const auto& [port, tensor] : body.inputs)
    graph.inputs.push_back({port, add_tensor(graph, body.tensors[tensor]).id});
  return graph;
}

Graph only_while_true(const Graph& body, size_t condition, const std::vector<std::string>& layers) {
  Graph idle = with_inputs_of(body);
  Graph step = with_inputs_of(body);
  Routine branch{.operands = inputs_of(step)};
  branch.operands.insert(branch.operands.begin(), step.inputs[condition].tensor);
  for (const Boundary& output : body.outputs) {
    const TensorId before = idle.inputs[idle.outputs.size()].tensor;
    idle.outputs.push_back({output.port, own_tensor(idle, before, output.port.name)});
    step.outputs.push_back(
        {output.port, branch.results.emplace_back(add_tensor(step, body.tensors[output.tensor]).id)});
  }
  branch.kind = Branch{body, std::move(idle)};
  step.parts = {part_for(std::move(branch), layers)};
  return step;
}

}  // namespace

Graph without_waits(Graph graph) {
  graph = transform_subgraphs(std::move(graph), without_waits);
  for (Part& part : graph.parts) {
    if (!part.routine) continue;
    const std::string node = part.layers.empty() ? "" : part.layers.front();
    if (std::holds_alternative<Measure>(part.routine->kind))
      fail("node \"{}\": a size that depends on the data is for CPUs, since a GPU's host code does not wait for data",
           node);
    Routine routine = *part.routine;
    Scan* scan = std::get_if<Scan>(&routine.kind);
    if (scan == nullptr || !scan->condition) continue;
    if (scan->steps == kEndless || scan->body.outputs.size() > scan->carried)
      fail("node \"{}\": on a GPU, a loop that ends on data needs a constant limit, and cannot stack its results",
           node);
    scan->body = only_while_true(scan->body, *scan->condition, part.layers);
    scan->condition.reset();
    part = part_for(std::move(routine), part.layers);
  }
  return graph;
}

}  // namespace weir::gpu

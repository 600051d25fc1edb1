#include "weir/graph/routine.h"

#include <algorithm>

namespace weir {
namespace {

template <typename T>
void erase_at(std::vector<T>& values, size_t position) {
  values.erase(values.begin() + static_cast<ptrdiff_t>(position));
}

template <typename Pointer, typename Kind>
std::vector<Pointer> subgraphs_in(Kind& kind) {
  if (auto* scan = std::get_if<Scan>(&kind)) return {&scan->body};
  if (auto* branch = std::get_if<Branch>(&kind)) return {&branch->then, &branch->otherwise};
  return {};
}

std::vector<Expr> sizes_taken_by(const Routine& routine) {
  std::vector<Expr> sizes;
  const auto add = [&](const Expr& e) { add_sizes(e, sizes); };
  if (const auto* function = std::get_if<Function>(&routine.kind))
    walk(function->body, [&](const Stmt& stmt) { for_each_expr(stmt, add); });
  if (const auto* scan = std::get_if<Scan>(&routine.kind); scan != nullptr && scan->count) add(*scan->count);
  for (const Graph* subgraph : subgraphs_of(routine)) {
    for (const Part& part : subgraph->parts) std::ranges::for_each(sizes_of(*subgraph, part), add);
    for (const Requirement& requirement : subgraph->requirements) add(requirement.condition);
    std::erase_if(sizes, [&](const Expr& size) { return subgraph->measures.contains(size.name()); });
  }
  return sizes;
}

}  // namespace

Part part_for(Routine routine, std::vector<std::string> layers) {
  routine.sizes = sizes_taken_by(routine);
  const TensorId first = routine.results.front();
  return {.layers = std::move(layers), .output = first, .routine = std::make_shared<const Routine>(std::move(routine))};
}

std::vector<Graph*> subgraphs_of(Routine& routine) { return subgraphs_in<Graph*>(routine.kind); }
std::vector<const Graph*> subgraphs_of(const Routine& routine) { return subgraphs_in<const Graph*>(routine.kind); }

Graph transform_subgraphs(Graph graph, const std::function<Graph(Graph)>& change) {
  for (Part& part : graph.parts) {
    if (!part.routine) continue;
    Routine routine = *part.routine;
    for (Graph* subgraph : subgraphs_of(routine)) *subgraph = change(std::move(*subgraph));
    part = part_for(std::move(routine), part.layers);
  }
  return graph;
}

Routine without_dead_results(Routine routine, const std::vector<bool>& needed) {
  const std::vector<Graph*> subgraphs = subgraphs_of(routine);
  if (subgraphs.empty()) return routine;
  Scan* scan = std::get_if<Scan>(&routine.kind);
  const size_t carried = scan != nullptr ? scan->carried : 0;
  for (size_t k = routine.results.size(); k-- > carried;) {
    if (needed[routine.results[k]]) continue;
    erase_at(routine.results, k);
    for (Graph* subgraph : subgraphs) erase_at(subgraph->outputs, k);
  }

  std::vector<bool> read(subgraphs.front()->inputs.size());
  for (Graph* subgraph : subgraphs) {
    *subgraph = without_dead_parts(std::move(*subgraph));
    const std::vector<std::vector<size_t>> readers = readers_of(*subgraph);
    for (size_t k = 0; k < read.size(); ++k) read[k] = read[k] || !readers[subgraph->inputs[k].tensor].empty();
  }
  const size_t conditions = routine.operands.size() - read.size();
  for (size_t k = read.size(); k-- > carried;) {
    if (read[k]) continue;
    erase_at(routine.operands, conditions + k);
    for (Graph* subgraph : subgraphs) erase_at(subgraph->inputs, k);
    if (scan != nullptr && k < carried + scan->sequences) --scan->sequences;
  }
  return routine;
}

}  // namespace weir

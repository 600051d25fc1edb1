#include "weir/rewrite/lean.h"

#include <algorithm>
#include <utility>

#include "weir/graph/routine.h"
#include "weir/graph/state.h"
#include "weir/rewrite/formula.h"
#include "weir/rewrite/order.h"

namespace weir {
namespace {

// Each reader gets a kernel of its own. An input this many times smaller than the map is not worth a thought.
constexpr size_t kMostCopies = 4;
constexpr int64_t kNegligible = 8;

bool is_worth_repeating(const Graph& graph, const Part& map, const std::vector<std::vector<size_t>>& readers) {
  const std::vector<size_t>& own = readers[map.output];
  if (map.reduction || map.routine || own.size() < 2 || own.size() > kMostCopies || is_output(graph, map.output) ||
      std::ranges::any_of(own, [&](size_t reader) { return graph.parts[reader].routine != nullptr; })) {
    return false;
  }
  return std::ranges::all_of(inputs_of(graph, map),
                             [&](TensorId input) {
                               return readers[input].back() > own.back() ||
                                      kNegligible * bytes_of(graph.tensors[input]) <=
                                          bytes_of(graph.tensors[map.output]);
                             }) &&
         std::ranges::any_of(inputs_of(graph, map), [&](TensorId input) { return readers[input].back() > own.back(); });
}

// The tensors that the part reads whole come first, so that those which it reads by rows are computed just before it.
std::vector<TensorId> inputs_in_order_of_need(const Graph& graph, const Part& part) {
  std::vector<TensorId> inputs = inputs_of(graph, part);
  std::ranges::sort(inputs);
  const std::optional<size_t> rows = graph.tensors[part.output].row_axis;
  if (part.routine || !rows) return inputs;
  for (const Expr& load : loads_of(part)) {
    const Tensor& tensor = graph.tensors[tensor_of(load)];
    if (!tensor.row_axis || !uses(load.arg(*tensor.row_axis), output_axes(graph, part)[*rows].name))
      std::stable_partition(inputs.begin(), inputs.end(), [&](TensorId input) { return input == tensor.id; });
  }
  return inputs;
}

// Depth first from the outputs.
Graph in_order_of_need(Graph graph) {
  const std::vector<Part> parts = std::exchange(graph.parts, {});
  std::vector<const Part*> waiting(graph.tensors.size());  // the part that is yet to compute each tensor
  for (const Part& part : parts) {
    for (const TensorId output : outputs_of(part)) waiting[output] = &part;
  }
  std::vector<TensorId> wanted = goals_of(graph);
  std::ranges::reverse(wanted);
  while (!wanted.empty()) {
    const Part* part = waiting[wanted.back()];
    if (part == nullptr) {
      wanted.pop_back();
      continue;
    }
    std::vector<TensorId> missing = inputs_in_order_of_need(graph, *part);
    std::erase_if(missing, [&](TensorId input) { return waiting[input] == nullptr; });
    wanted.insert(wanted.end(), missing.rbegin(), missing.rend());
    if (!missing.empty()) continue;
    for (const TensorId output : outputs_of(graph.parts.emplace_back(*part))) waiting[output] = nullptr;
  }
  return graph;
}

}  // namespace

Graph lean(Graph graph) { return keep_state_early(rematerialize_maps(scan_over_lines(std::move(graph)))); }

Graph rematerialize_maps(Graph graph) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<size_t> maps;
  for (size_t position = 0; position < graph.parts.size(); ++position) {
    if (is_worth_repeating(graph, graph.parts[position], readers)) maps.push_back(position);
  }
  for (const size_t position : maps) {
    const TensorId shared = graph.parts[position].output;
    for (const size_t reader : std::span(readers[shared]).subspan(1)) {
      const Tensor own = add_tensor(graph, graph.tensors[shared]);
      graph.parts.emplace_back(Part(graph.parts[position])).output = own.id;
      graph.parts[reader] = reading(graph, graph.parts[reader], shared, own);
    }
  }
  return maps.empty() ? graph : with_late_updates(in_order_of_need(std::move(graph)));
}

Graph keep_state_early(Graph graph) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<std::vector<Part>> copies(graph.parts.size());  // by the part that they follow
  for (State& state : graph.states) {
    const std::vector<size_t>& old = readers[state.before];
    const auto writer = std::ranges::find(graph.parts, state.after, &Part::output);
    if (writer == graph.parts.end() || is_update_of(*writer, state) || old.empty() ||
        old.back() + 1 == graph.parts.size() || graph.parts.begin() + static_cast<ptrdiff_t>(old.back()) < writer) {
      continue;
    }
    const Tensor next = graph.tensors[state.after];
    const Tensor kept = add_tensor(graph, next);
    state.after = kept.id;
    copies[old.back()].push_back(copy_of(graph, next, kept.id, "keep " + state.name));
    for (const size_t reader : readers[next.id]) {
      Part& part = graph.parts[reader];
      if (reader > old.back() && !part.routine) part = reading(graph, part, next.id, kept);
    }
  }
  std::vector<Part> parts = std::exchange(graph.parts, {});
  for (size_t position = 0; position < parts.size(); ++position) {
    graph.parts.push_back(std::move(parts[position]));
    std::ranges::move(copies[position], std::back_inserter(graph.parts));
  }
  return graph;
}

}  // namespace weir

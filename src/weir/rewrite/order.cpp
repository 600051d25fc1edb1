#include "weir/rewrite/order.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "weir/graph/routine.h"
#include "weir/graph/state.h"

namespace weir {
namespace {

constexpr int kHasRun = -1;

// The live bytes, as parts run.
class Tally {
 public:
  Tally(const Graph& graph, const std::vector<std::vector<TensorId>>& inputs)
      : graph_(graph), inputs_(inputs), readers_left_(graph.tensors.size()) {
    for (const std::vector<TensorId>& read : inputs) {
      for (const TensorId tensor : read) ++readers_left_[tensor];
    }
    for (const TensorId output : outputs_of(graph)) ++readers_left_[output];
  }

  Bytes growth(size_t part) const {
    Bytes bytes = output_bytes(part);
    for (const TensorId input : inputs_[part]) bytes -= readers_left_[input] == 1 ? bytes_of(graph_.tensors[input]) : 0;
    return bytes;
  }

  void run(size_t part) {
    peak_ = std::max(peak_, live_ + output_bytes(part));
    live_ += growth(part);
    for (const TensorId input : inputs_[part]) --readers_left_[input];
  }

  bool has_one_reader_left(TensorId tensor) const { return readers_left_[tensor] == 1; }
  Bytes peak() const { return peak_; }

 private:
  Bytes output_bytes(size_t part) const {
    Bytes bytes = 0;
    for (const TensorId output : outputs_of(graph_.parts[part])) bytes += bytes_of(graph_.tensors[output]);
    return bytes;
  }

  const Graph& graph_;
  const std::vector<std::vector<TensorId>>& inputs_;
  std::vector<int> readers_left_;
  Bytes live_ = 0;  // beyond the model's inputs
  Bytes peak_ = 0;
};

}  // namespace

Graph order_parts(Graph graph) {
  graph = transform_subgraphs(std::move(graph), order_parts);
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<std::vector<TensorId>> inputs(graph.parts.size());
  for (const Tensor& tensor : graph.tensors) {
    for (const size_t reader : readers[tensor.id]) inputs[reader].push_back(tensor.id);
  }
  std::vector<int> waiting(graph.parts.size());
  for (const Part& part : graph.parts) {
    for (const TensorId output : outputs_of(part)) {
      for (const size_t reader : readers[output]) ++waiting[reader];
    }
  }

  Tally as_given(graph, inputs);
  Tally greedy(graph, inputs);
  // A part's growth only falls, so a part may be offered again: its first entry is the one that counts.
  std::set<std::pair<Bytes, size_t>> ready;
  const auto offer = [&](size_t part) {
    if (waiting[part] == 0) ready.emplace(greedy.growth(part), part);
  };
  for (size_t part = 0; part < graph.parts.size(); ++part) offer(part);
  std::vector<Part> parts;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value().second;
    if (std::exchange(waiting[next], kHasRun) == kHasRun) continue;
    as_given.run(parts.size());
    greedy.run(next);
    parts.push_back(graph.parts[next]);
    for (const TensorId input : inputs[next]) {
      if (greedy.has_one_reader_left(input)) std::ranges::for_each(readers[input], offer);
    }
    for (const TensorId output : outputs_of(graph.parts[next])) {
      for (const size_t reader : readers[output]) {
        --waiting[reader];
        offer(reader);
      }
    }
  }
  if (greedy.peak() < as_given.peak()) graph.parts = std::move(parts);
  return with_late_updates(std::move(graph));
}

Graph with_late_updates(Graph graph) {
  std::vector<std::vector<size_t>> readers = readers_of(graph);
  for (const State& state : graph.states) {
    const auto update = std::ranges::find_if(graph.parts, [&](const Part& part) { return is_update_of(part, state); });
    if (update == graph.parts.end()) continue;
    const auto end = graph.parts.begin() + static_cast<ptrdiff_t>(readers[state.before].back()) + 1;
    if (update + 1 == end) continue;
    std::set<TensorId> late{state.after};
    const auto is_late = [&](TensorId tensor) { return late.contains(tensor); };
    for (const Part& part : std::span(update, end)) {
      if (std::ranges::none_of(inputs_of(graph, part), is_late)) continue;
      for (const TensorId output : outputs_of(part)) late.insert(output);
    }
    std::stable_partition(update, end, [&](const Part& part) { return !is_late(part.output); });
    readers = readers_of(graph);
  }
  return graph;
}

}  // namespace weir

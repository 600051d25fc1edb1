// Which part computes each tensor and which parts read it. A rewrite that looks around many places of a graph keeps one
// of these up to date, so that it need not walk the whole graph for each place.
#pragma once

#include <set>

#include "weir/graph/graph.h"

namespace weir {

class Dataflow {
 public:
  explicit Dataflow(const Graph& graph);

  // These give positions in Graph::parts. An input or a constant has no producer, and a constant may be added at any
  // time.
  std::optional<size_t> producer(TensorId tensor) const {
    return tensor < producers_.size() ? producers_[tensor] : std::nullopt;
  }
  const std::set<size_t>& readers(TensorId tensor) const { return readers_[tensor]; }

  // Call this once the parts from `begin` to `end` have changed their formulas, or their order among themselves.
  void update(size_t begin, size_t end);

 private:
  const Graph& graph_;
  std::vector<std::optional<size_t>> producers_;
  std::vector<std::set<size_t>> readers_;
  std::vector<std::vector<TensorId>> inputs_;  // of each part, at its last update
};

}  // namespace weir

// The caller keeps a model's state in one block of bytes.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

struct StateLayout {
  std::vector<Bytes> offsets;  // by position in Graph::states
  Bytes size = 0;
};

// The tensors lie in order, each aligned for vectors as far as its size is, so that hardly a byte is lost between them.
StateLayout state_layout(const Graph& graph, Bytes alignment);

// Each output, by the input's name, becomes what that input is in the next run, and the caller sees neither. The state
// starts at zero, which for a quantized input is its zero point. Throws Error unless both exist and are alike.
Graph with_states(Graph graph, const std::map<std::string, std::string>& outputs);

// With every element, where State::initial may be a scalar.
Array initial_value(const Graph& graph, const State& state);

// Whether the part is an update of the state, which can run in place unless a later part reads the old value.
bool is_update_of(const Part& part, const State& state);

}  // namespace weir

#include "weir/driver/backend.h"

#include <cstdlib>

#include "weir/graph/state.h"

namespace weir {

Module after_passes(Module module, const Options& options) {
  const Target& target = options.target;
  const bool verifies = std::getenv("WEIR_VERIFY_PASSES") != nullptr;
  for (const Pass& pass : backend_for(target).passes()) {
    if (pass.needs_threads && options.threads == 1) continue;
    module = verifies ? run_verified(pass, std::move(module), target) : pass.run(std::move(module), target);
  }
  return module;
}

void describe_graph(const Graph& graph, const Target& target, Artifacts& artifacts) {
  Interface& interface = artifacts.interface;
  for (const Boundary& input : graph.inputs) interface.inputs.push_back(input.port);
  for (const Boundary& output : graph.outputs) interface.outputs.push_back(output.port);
  const StateLayout state = state_layout(graph, target.alignment);
  for (size_t k = 0; k < graph.states.size(); ++k) {
    interface.states.push_back({graph.states[k].name, state.offsets[k], graph.states[k].initial});
  }
  interface.state = state.size;
  artifacts.macs = macs_of(graph);
}

}  // namespace weir

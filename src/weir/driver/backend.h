// All that the pipeline does differently for one kind of target.
#pragma once

#include <span>

#include "weir/driver/compile.h"
#include "weir/graph/graph.h"
#include "weir/passes/library.h"
#include "weir/passes/passes.h"

namespace weir {

struct Lowered {
  Module module;
  BanksOfWeights banks;
};

struct Backend {
  // Throws Error for an option that it cannot serve.
  void (*check)(const Options& options);

  // From an imported graph to the one that it plans.
  Graph (*prepare)(Graph graph, const Options& options);

  // Chooses a plan and lowers it. What the header and the manifest say of the plan goes into `artifacts`.
  Lowered (*lower)(const Graph& graph, const Options& options, Artifacts& artifacts);

  // Afterwards the entry knows its workspace.
  std::span<const Pass> (*passes)();

  // Adds the generated files.
  void (*emit)(Module&& module, const Options& options, Artifacts& artifacts);
};

extern const Backend kCpuBackend;
extern const Backend kGpuBackend;

inline const Backend& backend_for(const Target& target) { return target.gpu ? kGpuBackend : kCpuBackend; }

// With WEIR_VERIFY_PASSES in the environment, as in the tests, the module is verified after each pass.
Module after_passes(Module module, const Options& options);

// Of a graph that a back end lowers: its ports, its state and its multiply-adds.
void describe_graph(const Graph& graph, const Target& target, Artifacts& artifacts);

}  // namespace weir

// Runs a draft in the checking interpreter, on exactly its workspace, and expects what the graph gives.
#pragma once

#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "weir/graph/evaluate.h"
#include "weir/interpreter/interpreter.h"
#include "weir/lower/lower.h"
#include "weir/passes/passes.h"

namespace weir {

inline Statistics check_module(const Network& net, const Graph& graph, const Plan& plan, const Module& module) {
  std::vector<Storage> workspace{Storage(plan.workspace)};
  workspace[0].write(plan.homes.at(graph.inputs[0].tensor).offset, net.inputs()[0]);
  Statistics statistics = interpret(module, workspace);
  const auto& [port, tensor] = graph.outputs[0];
  EXPECT_EQ(workspace[0].read(plan.homes.at(tensor).offset, port.type, port.shape).reals(),
            evaluate(graph, net.inputs())[0].reals());
  return statistics;
}

inline Statistics check(const Network& net, const Graph& graph, const Draft& draft, const Target& target) {
  const Plan plan = UnplacedPlan(draft, target, Io::shared).placed();
  Module module = lower(plan, target);
  for (const Pass& pass : cpu_passes()) module = run_verified(pass, std::move(module), target);
  EXPECT_EQ(module.functions.back().workspace, plan.workspace);
  return check_module(net, graph, plan, module);
}

inline int64_t stored(const Statistics& statistics) {
  int64_t elements = 0;
  for (const auto& [function, count] : statistics.stored) elements += count;
  return elements;
}

}  // namespace weir

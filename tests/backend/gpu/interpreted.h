// Runs a GPU's plan thread by thread, on exactly its workspace.
#pragma once

#include <gtest/gtest.h>

#include "weir/backend/gpu/passes/passes.h"
#include "weir/backend/gpu/prepare.h"
#include "weir/interpreter/interpreter.h"
#include "weir/lower/lower.h"
#include "weir/plan/front.h"
#include "weir/plan/launches.h"
#include "weir/plan/search.h"

namespace weir {

// The front of one form of the graph, smallest first.
inline std::vector<Plan> gpu_plans(const Graph& graph, const Target& target, bool channels_last = true,
                                   bool cascades = true) {
  const Form form = form_of(gpu::prepared(graph, channels_last, gpu_of(target)));
  Front front(cascades ? search_cascades(form, target, Io::separate)
                       : std::vector{without_cascades(form, target, Io::separate)},
              target, Io::separate);
  std::vector<Plan> plans;
  for (const Plan* plan : front.all()) plans.push_back(*plan);
  return plans;
}

inline Plan retiled(const Plan& plan, size_t cascade, const gpu::Tiling& tiling, const Target& target) {
  return UnplacedPlan(retiled(plan.rolled, cascade, tiling, gpu_of(target)), target, Io::separate).placed();
}

inline Module module_of(const Plan& plan, const Target& target) {
  Module module = lower(plan, target);
  for (const Pass& pass : gpu::passes()) module = run_verified(pass, std::move(module), target);
  EXPECT_EQ(module.functions.back().workspace, plan.workspace);
  return module;
}

// The first output, which has the type and the shape of `like`.
inline std::vector<double> interpreted(const Module& module, const std::vector<Array>& inputs, const Array& like) {
  std::vector<Storage> arguments;
  for (const Parameter& parameter : module.functions.back().parameters)
    arguments.emplace_back(bytes_of(std::get<Buffer>(parameter)));
  for (size_t i = 0; i < inputs.size(); ++i) arguments[i].write(0, inputs[i]);
  interpret(module, arguments);
  return arguments[inputs.size()].read(0, like.type(), like.shape()).reals();
}

}  // namespace weir

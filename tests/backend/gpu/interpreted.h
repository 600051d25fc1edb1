// Runs a GPU's plan thread by thread, on exactly its workspace.
#pragma once

#include <gtest/gtest.h>

#include "weir/backend/gpu/lower.h"
#include "weir/backend/gpu/passes/passes.h"
#include "weir/interpreter/interpreter.h"

namespace weir {

inline Module module_of(const gpu::LaunchPlan& plan, const Target& target) {
  Module module = gpu::lower(plan, target);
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

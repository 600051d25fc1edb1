// The plans that a model can have on a GPU, and the choice among them.
#pragma once

#include "weir/backend/gpu/plan.h"
#include "weir/driver/compile.h"

namespace weir {

// The graph is as it was imported. With --tuning there is one plan: the file's.
std::vector<gpu::LaunchPlan> gpu_plans_for(const Graph& graph, const Options& options);

// As NAME.json counts it.
Bytes ram_bytes(const gpu::LaunchPlan& plan, const Target& target);

// Whether --ram allows this one of the plans.
bool is_within_budget(const gpu::LaunchPlan& plan, const std::vector<gpu::LaunchPlan>& plans, const Options& options);

// By the rules that hold on a CPU. Throws an Error with the smallest size that fits, if the budget does not.
const gpu::LaunchPlan& choose_plan(const std::vector<gpu::LaunchPlan>& plans, const Options& options);

}  // namespace weir

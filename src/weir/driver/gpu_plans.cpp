#include "weir/driver/gpu_plans.h"

#include <algorithm>

#include "weir/backend/gpu/prepare.h"
#include "weir/driver/budget.h"
#include "weir/driver/gpu_tuning.h"
#include "weir/graph/state.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// What the default plan may cost over the fastest. It is more than on a CPU, since the estimates are rougher.
constexpr double kDefaultSlowdown = 1.05;

}  // namespace

std::vector<gpu::LaunchPlan> gpu_plans_for(const Graph& graph, const Options& options) {
  const Gpu& gpu = gpu_of(options.target);
  std::vector<gpu::LaunchPlan> plans = gpu::plans_for(gpu::prepared(graph, gpu), gpu, options.cascade);
  if (!options.candidate.empty()) return {plan_chosen_by(options.candidate, plans, options)};
  if (options.tuning.empty()) return plans;
  gpu::LaunchPlan tuned = tuned_plan(plans, options);
  if (!is_within_budget(tuned, plans, options)) {
    fail("--tuning {}: its plan needs {}, which is more than --ram allows; tune with the same --ram",
         options.tuning.string(), size_text(ram_bytes(tuned, options.target)));
  }
  return {std::move(tuned)};
}

bool is_within_budget(const gpu::LaunchPlan& plan, const std::vector<gpu::LaunchPlan>& plans, const Options& options) {
  if (options.least_ram) return plan.workspace == plans.front().workspace;
  return !options.ram || ram_bytes(plan, options.target) <= *options.ram;
}

Bytes ram_bytes(const gpu::LaunchPlan& plan, const Target& target) {
  const Graph& graph = plan.source->graph;
  Bytes bytes = plan.workspace + state_layout(graph, target.alignment).size;
  for (const auto* side : {&graph.inputs, &graph.outputs}) {
    for (const Boundary& boundary : *side) bytes += bytes_of(boundary.port);
  }
  return bytes;
}

const gpu::LaunchPlan& choose_plan(const std::vector<gpu::LaunchPlan>& plans, const Options& options) {
  gpu::require_indexable(plans.front());
  if (options.least_ram) return plans.front();
  if (!options.ram) {
    return *std::ranges::find_if(
        plans, [&](const gpu::LaunchPlan& it) { return it.cycles <= kDefaultSlowdown * plans.back().cycles; });
  }
  const auto fastest = std::find_if(plans.rbegin(), plans.rend(),
                                    [&](const gpu::LaunchPlan& it) { return is_within_budget(it, plans, options); });
  if (fastest == plans.rend()) fail_budget(*options.ram, ram_bytes(plans.front(), options.target));
  return *fastest;
}

}  // namespace weir

#include <utility>

#include "weir/backend/gpu/lower.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/backend/gpu/passes/passes.h"
#include "weir/driver/backend.h"
#include "weir/driver/gpu_plans.h"
#include "weir/driver/weights_file.h"
#include "weir/emit/c.h"
#include "weir/emit/gpu/gpu.h"
#include "weir/lower/context.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/support/error.h"

namespace weir {
namespace {

void check_for_gpu(const Options& options) {
  if (options.io != Io::separate || options.hook || options.compress_weights) {
    fail("--io shared, --io stream, --hook and --compress-weights are for CPUs, and not for the target {}",
         options.target.name);
  }
  if (options.threads > 1 || options.pool) {
    fail("--threads and --pool are for CPUs, and not for the target {}", options.target.name);
  }
}

// The planner rewrites the graph itself, in two ways.
Graph prepare_for_gpu(Graph graph, const Options& /*options*/) { return graph; }

Lowered lower_for_gpu(const Graph& graph, const Options& options, Artifacts& artifacts) {
  const std::vector<gpu::LaunchPlan> plans = gpu_plans_for(graph, options);
  const gpu::LaunchPlan& plan = choose_plan(plans, options);
  describe_graph(plan.source->graph, options.target, artifacts);
  artifacts.recomputed_macs = recomputed_macs(plan);
  options.progress(Activity::lowering);
  return {gpu::lower(plan, options.target)};
}

// Where a hand-written entry's loops or branches vary, it is the most.
int64_t launches_in(const Block& block, Ranges& ranges) {
  int64_t launches = 0;
  for (const Stmt& stmt : block) {
    const auto* loop = std::get_if<For>(&stmt);
    const int64_t steps =
        loop != nullptr ? std::max<int64_t>(0, gpu::most_steps(*loop, ranges).value_or(INT32_MAX)) : 1;
    learn_range(stmt, ranges);
    int64_t inside = std::holds_alternative<Call>(stmt) ? 1 : 0;
    for_each_block(stmt, [&](const Block& inner) { inside = std::max(inside, launches_in(inner, ranges)); });
    launches = checked_add(launches, checked_multiply(steps, inside));
  }
  return launches;
}

// The constants become one block for the device.
void emit_for_gpu(Module&& module, const Options& options, Artifacts& artifacts) {
  Ranges ranges;
  artifacts.launches = launches_in(module.functions.back().body, ranges);
  vacate(kWeights, {}, module.functions.back());
  WeightsApart apart;
  if (options.external_weights) {
    apart.module = with_weights_file(std::move(module), options.target.alignment, artifacts);
  } else {
    apart = with_weights_apart(std::move(module), options.target.alignment);
    artifacts.constant_bytes = std::ssize(apart.weights);
  }
  const GpuProgram program{apart.module, artifacts.interface, options.target, apart.weights};
  artifacts.files[options.name + ".h"] = c_header(artifacts.interface, options.target);
  if (gpu_of(options.target).language == Gpu::Language::cuda) {
    artifacts.files[options.name + ".cu"] = cuda_source(program);
  } else {
    artifacts.files[options.name + ".c"] = opencl_source(program);
  }
}

}  // namespace

const Backend kGpuBackend{.check = check_for_gpu,
                          .prepare = prepare_for_gpu,
                          .lower = lower_for_gpu,
                          .passes = gpu::passes,
                          .emit = emit_for_gpu};

}  // namespace weir

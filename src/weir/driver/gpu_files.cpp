#include "weir/driver/gpu_files.h"

#include <utility>

#include "weir/driver/weights_file.h"
#include "weir/emit/c.h"
#include "weir/emit/gpu.h"
#include "weir/lower/context.h"
#include "weir/passes/gpu/nests.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"

namespace weir {
namespace {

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

}  // namespace

Artifacts with_gpu_files(Artifacts artifacts, Module module, const Options& options) {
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
  return artifacts;
}

}  // namespace weir

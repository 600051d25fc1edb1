#include <algorithm>

#include "weir/driver/backend.h"
#include "weir/driver/cpu_plans.h"
#include "weir/driver/kernel_files.h"
#include "weir/driver/threading.h"
#include "weir/driver/weights_file.h"
#include "weir/emit/c.h"
#include "weir/emit/c_weight_sources.h"
#include "weir/emit/packed.h"
#include "weir/lower/context.h"
#include "weir/lower/lower.h"
#include "weir/plan/compression.h"
#include "weir/plan/reads.h"
#include "weir/rewrite/batch_loop.h"
#include "weir/rewrite/order.h"
#include "weir/rewrite/rewrite.h"
#include "weir/support/error.h"
#include "weir/target/idioms.h"

namespace weir {
namespace {

void check_for_cpu(const Options& options) {
  check_threads(options);
  if (!options.tuning.empty()) fail("--tuning is for ONNX and TFLite models on a GPU target");
}

Graph prepare_for_cpu(Graph graph, const Options& options) {
  require_storable(graph);
  graph = rewrite(std::move(graph));
  if (match_idiom(options.target, upper_word_pattern({Scalar::i32, options.target.lanes}))) {
    graph = round_one_way(std::move(graph));
  }
  graph = order_parts(loop_over_batch(std::move(graph)));
  if (options.compress_weights) graph = with_compressed_weights(std::move(graph));
  return options.io == Io::stream ? with_reads(std::move(graph)) : graph;
}

void describe_plan(const Graph& graph, const Plan& plan, const Target& target, Artifacts& artifacts) {
  Interface& interface = artifacts.interface;
  if (plan.io == Io::shared) {
    const auto offset = [&](const Boundary& boundary) { return plan.homes.at(boundary.tensor).offset; };
    std::ranges::transform(graph.inputs, std::back_inserter(interface.input_offsets), offset);
    std::ranges::transform(graph.outputs, std::back_inserter(interface.output_offsets), offset);
  }
  artifacts.recomputed_macs = recomputed_macs(plan);
  if (plan.io == Io::stream) interface.read_max = largest_read(graph);
  for (size_t i = 0; i < plan.other_workspaces.size(); ++i) {
    const Bank& bank = target.tensor_banks[i + 1];
    interface.other_workspaces.push_back({bank.name, bank.section, plan.other_workspaces[i]});
  }
}

Lowered lower_for_cpu(const Graph& graph, const Options& options, Artifacts& artifacts) {
  Front front = plans_for(graph, options);
  const Plan& plan = choose_plan(front, options);
  describe_graph(graph, options.target, artifacts);
  describe_plan(graph, plan, options.target, artifacts);
  options.progress(Activity::lowering);
  BanksOfWeights banks;
  Module module = lower(*plan.graph, plan, options.target, &banks);
  artifacts.interface.hook = options.hook;
  if (options.hook) module = with_hook(std::move(module));
  if (options.external_weights) module = with_weights_file(std::move(module), options.target.alignment, artifacts);
  return {std::move(module), std::move(banks)};
}

void emit_for_cpu(Module&& module, const Options& options, Artifacts& artifacts) {
  Interface& interface = artifacts.interface;
  describe_threads(module, options, interface);
  for (const Constant& constant : module.constants) artifacts.constant_bytes += std::ssize(constant.data.bytes());
  artifacts.files[options.name + ".h"] = c_header(interface, options.target);
  artifacts.files[options.name + ".c"] = c_source(module, interface, options.target);
  artifacts.files.merge(c_weight_sources(module, interface, options.target));
  const Files kernels = kernel_sources(options);
  artifacts.files.insert(kernels.begin(), kernels.end());
  if ((interface.packed_calls || !kernels.empty()) && !artifacts.files.emplace(kPackedHeader, packed_types()).second) {
    fail("the name {} is taken by the header for kernels; --name sets another", options.name);
  }
}

}  // namespace

const Backend kCpuBackend{.check = check_for_cpu,
                          .prepare = prepare_for_cpu,
                          .lower = lower_for_cpu,
                          .passes = cpu_passes,
                          .emit = emit_for_cpu};

}  // namespace weir

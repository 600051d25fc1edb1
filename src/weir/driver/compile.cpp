#include "weir/driver/compile.h"

#include "weir/cascade/reads.h"
#include "weir/driver/budget.h"
#include "weir/driver/gpu_files.h"
#include "weir/driver/gpu_plans.h"
#include "weir/driver/graph_report.h"
#include "weir/driver/handwritten.h"
#include "weir/driver/kernel_files.h"
#include "weir/driver/model.h"
#include "weir/driver/regions.h"
#include "weir/driver/threading.h"
#include "weir/driver/weights_file.h"
#include "weir/emit/c.h"
#include "weir/emit/c_weight_sources.h"
#include "weir/emit/packed.h"
#include "weir/gpu/lower.h"
#include "weir/graph/state.h"
#include "weir/ir/verify.h"
#include "weir/lower/context.h"
#include "weir/lower/lower.h"
#include "weir/passes/passes.h"
#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

void describe(const Graph& graph, const Target& target, Artifacts& artifacts) {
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

void describe(const Graph& graph, const Plan& plan, const Target& target, Artifacts& artifacts) {
  describe(graph, target, artifacts);
  Interface& interface = artifacts.interface;
  if (plan.io == Io::shared) {
    for (const Boundary& input : graph.inputs) interface.input_offsets.push_back(plan.homes.at(input.tensor).offset);
    for (const Boundary& output : graph.outputs)
      interface.output_offsets.push_back(plan.homes.at(output.tensor).offset);
  }
  artifacts.recomputed_macs = recomputed_macs(plan);
  if (plan.io == Io::stream) interface.read_max = largest_read(graph);
  for (size_t i = 0; i < plan.other_workspaces.size(); ++i) {
    const Bank& bank = target.tensor_banks[i + 1];
    interface.other_workspaces.push_back({bank.name, bank.section, plan.other_workspaces[i]});
  }
}

Module with_context(Module module, const Options& options, Artifacts& artifacts) {
  artifacts.interface.hook = options.hook;
  if (options.hook) module = with_hook(std::move(module));
  if (!options.external_weights) return module;
  return with_weights_file(std::move(module), options.target.alignment, artifacts);
}

Artifacts compile(std::span<const std::byte> file, const std::string& file_name, const Options& options) {
  Artifacts artifacts{
      {.name = options.name, .model = file_name, .io = options.io, .alignment = options.target.alignment}};
  Interface& interface = artifacts.interface;

  Module module;
  BanksOfWeights banks;
  std::variant<Graph, Module> model = load_model(file, options);
  const Graph* graph = std::get_if<Graph>(&model);
  if (graph != nullptr && options.target.gpu) {
    const std::vector<gpu::Plan> plans = gpu_plans_for(*graph, options);
    const gpu::Plan& plan = choose_plan(plans, options);
    describe(plan.source->graph, options.target, artifacts);
    artifacts.recomputed_macs = recomputed_macs(plan);
    options.progress(Activity::lowering);
    module = gpu::lower(plan, options.target);
  } else if (graph != nullptr) {
    Front front = plans_for(*graph, options);
    const Plan& plan = choose_plan(front, options);
    describe(*graph, plan, options.target, artifacts);
    options.progress(Activity::lowering);
    module = with_context(lower(*plan.graph, plan, options.target, &banks), options, artifacts);
  } else {
    if (options.hook || options.external_weights || options.compress_weights) {
      fail("--hook, --weights extern and --compress-weights are for ONNX and TFLite models, and not for IR text");
    }
    options.progress(Activity::lowering);
    module = with_interface(std::get<Module>(std::move(model)), interface);
  }
  for (const Pass& pass : pipeline(options.target)) module = pass.run(std::move(module), options.target);
  verify(module);

  interface.workspace = module.functions.back().workspace.value_or(0);
  assign_regions(module, banks, options.target, interface);
  if (options.ram && ram_bytes(interface) > *options.ram) fail_budget(*options.ram, ram_bytes(interface));
  if (graph != nullptr && !options.target.gpu) describe_threads(module, options, interface);
  interface.packed_entry = options.packed;
  interface.packed_calls = std::ranges::any_of(module.functions, [](const Function& it) { return !it.symbol.empty(); });
  if (options.target.gpu) return with_gpu_files(std::move(artifacts), std::move(module), options);
  for (const Constant& constant : module.constants) artifacts.constant_bytes += std::ssize(constant.data.bytes());
  artifacts.files[options.name + ".h"] = c_header(interface, options.target);
  artifacts.files[options.name + ".c"] = c_source(module, interface, options.target);
  artifacts.files.merge(c_weight_sources(module, interface, options.target));
  const Files kernels = kernel_sources(options);
  artifacts.files.insert(kernels.begin(), kernels.end());
  if ((interface.packed_calls || !kernels.empty()) && !artifacts.files.emplace(kPackedHeader, packed_types()).second) {
    fail("the name {} is taken by the header for kernels; --name sets another", options.name);
  }
  return artifacts;
}

}  // namespace

Artifacts compile(const std::filesystem::path& model, const Options& options) {
  const std::vector<std::byte> file = read_file(model);
  return in_file(model, [&] { return compile(file, model.filename().string(), for_model_at(model, options)); });
}

}  // namespace weir

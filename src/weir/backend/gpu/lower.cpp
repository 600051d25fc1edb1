#include "weir/backend/gpu/lower.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/backend/gpu/kernel.h"
#include "weir/graph/routine.h"
#include "weir/graph/state.h"
#include "weir/ir/start.h"
#include "weir/passes/library.h"

namespace weir::gpu {
namespace {

using Starts = std::map<TensorId, Start>;

class Lowering {
 public:
  Lowering(Library& library, const Gpu& gpu) : library_(library), gpu_(gpu) {}

  // `starts` has the tensors that the plan does not place.
  Block run(const LaunchPlan& plan, Starts& starts, const Start& workspace) {
    const Graph& graph = plan.source->graph;
    for (const auto& [tensor, offset] : plan.offsets) starts[tensor] = workspace.after(offset, 1);
    Block block;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const PlanStep& step = *plan.steps[i];
      const Context context{graph, starts, step, workspace.after(plan.scratch_offsets[i], 1)};
      append(block, step.launch ? launch(context, step.launch->launch)
                                : std::visit([&](const auto& kind) { return routine(context, kind); },
                                             step.last->routine->kind));
    }
    return block;
  }

  // Unless `unless` is given and holds true.
  Block copy(const Port& port, const Start& from, const Start& to, const std::optional<Start>& unless = std::nullopt) {
    const int64_t count = element_count(port.shape);
    const Buffer source{library_.fresh_name("from"), port.type, {count}, true};
    const Buffer destination{library_.fresh_name("to"), port.type, {count}};
    const Expr i = variable("i");
    Block block{View{source, from.place}, View{destination, to.place}};
    Block body{Store{destination.name, {i}, load(port.type, source.name, {i})}};
    if (unless) {
      const Buffer flag{library_.fresh_name("condition"), Scalar::boolean, {}, true};
      block.emplace_back(View{flag, unless->place});
      body = guarded(apply(Op::logical_not, {load(Scalar::boolean, flag.name, {})}), std::move(body));
    }
    append(block, loops_over({{"i", count}}, std::move(body), Loop::parallel));
    return count > 0 ? block : Block();
  }

 private:
  struct Context {
    const Graph& graph;
    const Starts& starts;
    const PlanStep& step;
    Start scratch;

    std::string name() const { return step.last->layers.empty() ? "part" : step.last->layers.back(); }
  };

  Start start_of(const Context& context, const Array& data) {
    return {{library_.add(context.name(), data.reshaped({data.size()}))}, size_of(data.type())};
  }

  Start start_of(const Context& context, TensorId tensor) {
    const std::optional<Array>& data = context.graph.tensors[tensor].data;
    return data ? start_of(context, *data) : context.starts.at(tensor);
  }

  Block launch(const Context& context, const Launch& launch) {
    LaunchKernel kernel = kernel_for(context.graph, launch);
    Call call{library_.add(context.name(), std::move(kernel.function))};
    for (const auto& argument : kernel.arguments) {
      call.arguments.emplace_back(std::visit([&](const auto& it) { return start_of(context, it).place; }, argument));
    }
    return {Comment{fmt::format("{}", fmt::join(layers_of(launch), ", "))}, call};
  }

  Block subgraph(const Context& context, size_t position, const std::vector<Start>& inputs,
                 const std::vector<Start>& outputs) {
    const LaunchPlan& plan = context.step.subgraphs[position];
    const Graph& graph = plan.source->graph;
    Starts starts;
    for (size_t k = 0; k < inputs.size(); ++k) starts[graph.inputs[k].tensor] = inputs[k];
    for (size_t k = 0; k < outputs.size(); ++k) starts[graph.outputs[k].tensor] = outputs[k];
    return run(plan, starts, context.scratch.after(scratch_layout(*context.step.last->routine, graph, gpu_).back(), 1));
  }

  std::vector<Start> starts_of(const Context& context, const std::vector<TensorId>& tensors) {
    std::vector<Start> starts;
    starts.reserve(tensors.size());
    for (const TensorId tensor : tensors) starts.push_back(start_of(context, tensor));
    return starts;
  }

  // A step reads the carried values from one half of their room, and writes them to the other.
  Block routine(const Context& context, const Scan& scan) {
    const Routine& routine = *context.step.last->routine;
    const std::vector<Bytes> room = scratch_layout(routine, scan.body, gpu_);
    const Expr step = variable(library_.fresh_name("step"));
    std::vector<Start> inputs = starts_of(context, routine.operands);
    std::vector<Start> outputs = starts_of(context, routine.results);
    Block before;
    Block after;
    for (size_t k = 0; k < scan.carried; ++k) {
      const auto half = [&](const Expr& turn) {
        return context.scratch.after(room[k], 1).after(turn % 2, (room[k + 1] - room[k]) / 2);
      };
      append(before, copy(scan.body.outputs[k].port, inputs[k], half(0)));
      append(after, copy(scan.body.outputs[k].port, half(scan.steps), outputs[k]));
      inputs[k] = half(step);
      outputs[k] = half(step + 1);
    }
    for (size_t k = scan.carried; k < scan.carried + scan.sequences; ++k) {
      inputs[k] = inputs[k].after(step, bytes_of(scan.body.inputs[k].port));
    }
    for (size_t k = scan.carried; k < outputs.size(); ++k)
      outputs[k] = outputs[k].after(step, bytes_of(scan.body.outputs[k].port));
    before.emplace_back(For{step.name(), 0, scan.steps, subgraph(context, 0, inputs, outputs)});
    append(before, std::move(after));
    return before;
  }

  Block routine(const Context& context, const Branch& branch) {
    const Routine& routine = *context.step.last->routine;
    const std::vector<Start> operands = starts_of(context, routine.operands);
    const std::vector<Start> inputs(operands.begin() + 1, operands.end());
    const std::vector<Start> results = starts_of(context, routine.results);
    std::vector<Start> others;
    for (const Bytes offset : scratch_layout(routine, branch.otherwise, gpu_))
      others.push_back(context.scratch.after(offset, 1));
    others.pop_back();
    Block block = subgraph(context, 0, inputs, results);
    append(block, subgraph(context, 1, inputs, others));
    for (size_t k = 0; k < results.size(); ++k)
      append(block, copy(branch.otherwise.outputs[k].port, others[k], results[k], operands[0]));
    return block;
  }

  Block routine(const Context& context, const Function& function) {
    Call call{library_.add(context.name(), function)};
    for (const auto* tensors : {&context.step.last->routine->operands, &context.step.last->routine->results}) {
      for (const Start& start : starts_of(context, *tensors)) call.arguments.emplace_back(start.place);
    }
    return {Comment{context.name()}, call};
  }

  Library& library_;
  const Gpu& gpu_;
};

}  // namespace

Module lower(const LaunchPlan& plan, const Target& target) {
  const Graph& graph = plan.source->graph;
  Function entry{"model"};
  Starts starts;
  const auto declare = [&](const std::vector<Boundary>& side, const std::string& stem) {
    for (size_t i = 0; i < side.size(); ++i) {
      const Port& port = side[i].port;
      entry.parameters.emplace_back(
          Buffer{stem + std::to_string(i), port.type, {element_count(port.shape)}, stem == "input"});
      starts[side[i].tensor] = {{name_of(entry.parameters.back())}, size_of(port.type)};
    }
  };
  declare(graph.inputs, "input");
  declare(graph.outputs, "output");
  const StateLayout state = state_layout(graph, target.alignment);
  if (!graph.states.empty()) entry.parameters.emplace_back(Buffer{"state", Scalar::u8, {state.size}});
  for (size_t k = 0; k < graph.states.size(); ++k) starts[graph.states[k].before] = {{"state", state.offsets[k]}};
  entry.parameters.emplace_back(Buffer{kWorkspace, Scalar::u8, {plan.workspace}});

  Library library;
  Lowering lowering(library, gpu_of(target));
  entry.body = lowering.run(plan, starts, {{kWorkspace}});
  for (const State& it : graph.states) {
    const Port port{it.name, it.initial.type(), it.initial.shape()};
    if (bytes_of(port) > 0) append(entry.body, lowering.copy(port, starts.at(it.after), starts.at(it.before)));
  }
  return std::move(library).finish(std::move(entry));
}

}  // namespace weir::gpu

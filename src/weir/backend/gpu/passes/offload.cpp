#include "weir/backend/gpu/passes/offload.h"

#include <algorithm>
#include <map>
#include <utility>

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/ir/kernel.h"
#include "weir/ir/text.h"
#include "weir/passes/inline.h"
#include "weir/passes/names.h"
#include "weir/passes/prune.h"
#include "weir/passes/ranges.h"
#include "weir/passes/simplify.h"
#include "weir/support/error.h"

namespace weir {
namespace gpu {
namespace {

// Where a reduction stands around parallel loops, it is they that the threads share.
void serialise_outer_reductions(Function& function) {
  walk(function.body, [](Stmt& stmt) {
    auto* outer = std::get_if<For>(&stmt);
    if (outer == nullptr || outer->kind != Loop::reduce) return;
    walk(outer->body, [&](const Stmt& it) {
      const auto* inner = std::get_if<For>(&it);
      if (inner != nullptr && (inner->kind == Loop::parallel || inner->kind == Loop::vector))
        outer->kind = Loop::serial;
    });
  });
}

// Each argument has the name of its parameter.
Call launch_by_name(const Function& kernel) {
  Call launch{kernel.name};
  for (const Parameter& parameter : kernel.parameters) {
    const auto* scalar = std::get_if<ScalarParameter>(&parameter);
    launch.arguments.push_back(scalar != nullptr ? Argument(variable(scalar->name, scalar->type))
                                                 : Place{name_of(parameter)});
  }
  return launch;
}

bool holds_launch(const Stmt& stmt) {
  bool found = std::holds_alternative<Call>(stmt);
  for_each_block(stmt, [&](const Block& inner) { found = found || std::ranges::any_of(inner, holds_launch); });
  return found;
}

// The steps of a loop, shared among workgroups: one each if it has parallel loops of its own, or else one for each
// thread.
Block over_grid(For loop, int64_t steps, Block declarations, const std::string& group, const Gpu& gpu) {
  bool nested = false;
  walk(loop.body, [&](const Stmt& stmt) {
    const auto* inner = std::get_if<For>(&stmt);
    nested = nested || (inner != nullptr && inner->kind != Loop::serial && inner->kind != Loop::unrolled);
  });
  const int64_t share = nested ? 1 : gpu.threads;
  loop.begin = loop.begin + variable(group) * share;
  if (nested) {
    declarations.emplace_back(Let{loop.variable, loop.begin});
    declarations.emplace_back(If{less(loop.begin, loop.end), std::move(loop.body)});
  } else {
    loop.end = min(loop.begin + share, loop.end);
    declarations.emplace_back(std::move(loop));
  }
  return loops_over({{group, ceil_div(steps, share)}}, std::move(declarations), Loop::grid);
}

class Outliner {
 public:
  Outliner(const Module& module, const Function& entry, const Gpu& gpu)
      : module_(module), entry_(entry), gpu_(gpu), aliases_(entry), names_(module, entry) {}

  std::vector<Function> kernels;

  // `scope` has the entry's buffers and loop variables. `declarations` has its lets and views, which a kernel repeats.
  Block run(Block block, std::vector<Parameter> scope, Block declarations) {
    Block out;
    Block pending;
    const auto flush = [&] {
      if (!pending.empty()) out.push_back(launch_of(std::exchange(pending, {}), scope, declarations));
    };
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      learn_range(*stmt, ranges_);
      const bool declares = std::holds_alternative<Let>(*stmt) || std::holds_alternative<View>(*stmt);
      if (!aliases_.of_header(*stmt).reads.empty() &&
          std::any_of(stmt, declares ? block.end() : stmt + 1, holds_launch)) {
        fail("{}: a launch cannot depend on data", location_text(entry_, *stmt));
      }
      if (declares && !aliases_.of_header(*stmt).reads.empty()) {
        pending.insert(pending.end(), stmt, block.end());
        break;
      }
      if (stays_on_host(*stmt)) {
        flush();
        if (declares) declarations.push_back(*stmt);
        for_each_block(*stmt, [&](Block& body) {
          std::vector<Parameter> inner = scope;
          if (const auto* loop = std::get_if<For>(&*stmt)) inner.emplace_back(ScalarParameter{loop->variable});
          if (const auto* allocate = std::get_if<Allocate>(&*stmt))
            inner.emplace_back(at_largest(allocate->buffer, ranges_));
          body = run(std::move(body), std::move(inner), declarations);
        });
        out.push_back(std::move(*stmt));
        continue;
      }
      const bool alone = steps_to_share(*stmt).has_value();
      if (alone) flush();
      pending.push_back(std::move(*stmt));
      if (alone) flush();
    }
    flush();
    return out;
  }

 private:
  // Blocks that only hold others stay too, so that the parallel loops in them each get a grid.
  bool stays_on_host(const Stmt& stmt) const {
    if (const auto* allocate = std::get_if<Allocate>(&stmt))
      return allocate->buffer.memory == Memory::global || holds_launch(stmt);
    if (const auto* branch = std::get_if<If>(&stmt)) return !branch->condition.reads_data();
    return holds_launch(stmt) || !(std::holds_alternative<For>(stmt) || std::holds_alternative<Store>(stmt));
  }

  std::optional<int64_t> steps_to_share(const Stmt& stmt) const {
    const auto* loop = std::get_if<For>(&stmt);
    if (loop == nullptr || (loop->kind != Loop::parallel && loop->kind != Loop::vector)) return std::nullopt;
    const std::optional<int64_t> steps = most_steps(*loop, ranges_);
    return steps > 0 ? steps : std::nullopt;
  }

  Stmt launch_of(Block body, const std::vector<Parameter>& scope, Block declarations) {
    // On a CPU, private means the stack. Here `promote` finds out which threads need a buffer.
    walk(body, [](Stmt& stmt) {
      auto* allocate = std::get_if<Allocate>(&stmt);
      if (allocate != nullptr && allocate->buffer.type.lanes == 1) allocate->buffer.memory = Memory::global;
    });
    Function kernel{.name = entry_.name + "_kernel" + std::to_string(kernels.size()), .kernel = true};
    while (find_function(module_, kernel.name) != nullptr || names_.like(kernel.name) != kernel.name)
      kernel.name += "_";
    if (const std::optional<int64_t> steps = body.size() == 1 ? steps_to_share(body[0]) : std::nullopt) {
      kernel.body =
          over_grid(std::get<For>(std::move(body[0])), *steps, std::move(declarations), names_.like("group"), gpu_);
    } else {
      kernel.body = std::move(declarations);
      append(kernel.body, std::move(body));
    }
    kernel = prune({.functions = {std::move(kernel)}}).functions.back();
    const std::set<std::string> used = names_used_in(kernel.body);
    for (const Parameter& parameter : scope) {
      if (!used.contains(name_of(parameter))) continue;
      kernel.parameters.push_back(parameter);
      if (auto* buffer = std::get_if<Buffer>(&kernel.parameters.back())) buffer->memory = Memory::global;
    }
    return launch_by_name(kernels.emplace_back(std::move(kernel)));
  }

  const Module& module_;
  const Function& entry_;
  const Gpu& gpu_;
  Aliases aliases_;
  FreshNames names_;
  Ranges ranges_;
};

void pass_constants(Module& module) {
  std::map<std::string, const Constant*> constants;
  for (const Constant& constant : module.constants) constants.emplace(constant.name, &constant);
  std::map<std::string, std::set<const Constant*>> passed;  // by kernel, in the module's order
  for (Function& kernel : module.functions) {
    if (!kernel.kernel) continue;
    std::set<const Constant*>& used = passed[kernel.name];
    for (const std::string& name : names_used_in(kernel.body)) {
      if (const auto constant = constants.find(name); constant != constants.end()) used.insert(constant->second);
    }
    for (const Constant* constant : used) kernel.parameters.emplace_back(buffer_of(*constant));
    for (const Constant* constant : used) vacate(constant->name, module, kernel);
  }
  walk(module.functions.back().body, [&](Stmt& stmt) {
    auto* call = std::get_if<Call>(&stmt);
    if (call == nullptr) return;
    for (const Constant* constant : passed[call->function]) call->arguments.emplace_back(Place{constant->name});
  });
}

// A module may end in a kernel, which is then launched on the caller's arrays.
Function launcher_of(const Module& module, const Function& kernel) {
  Function entry{kernel.name + "_launch", kernel.parameters};
  while (find_function(module, entry.name) != nullptr) entry.name += "_";
  entry.body.emplace_back(launch_by_name(kernel));
  return entry;
}

}  // namespace
}  // namespace gpu

Module offload(Module module, const Target& target) {
  if (module.functions.back().kernel) module.functions.push_back(gpu::launcher_of(module, module.functions.back()));
  module = inline_calls(std::move(module));
  for (Function& function : module.functions) gpu::serialise_outer_reductions(function);
  Function& entry = module.functions.back();
  gpu::Outliner outliner(module, entry, gpu_of(target));
  entry.body = outliner.run(entry.body, entry.parameters, {});
  module.functions.insert(module.functions.end() - 1, outliner.kernels.begin(), outliner.kernels.end());
  gpu::pass_constants(module);
  return simplify(std::move(module), target);
}

}  // namespace weir

#include "weir/passes/outline_tasks.h"

#include <algorithm>
#include <utility>

#include "weir/ir/scope.h"
#include "weir/passes/names.h"

namespace weir {
namespace {

// A task needs only the address of a buffer, wherever that lies and however it came.
std::optional<Parameter> as_parameter(const Buffer& buffer) {
  const bool fixed = std::ranges::all_of(buffer.shape, [](const Expr& extent) { return extent.op() == Op::constant; });
  if (!fixed || buffer.row_table || buffer.type.lanes != 1) return std::nullopt;
  return Buffer{buffer.name, buffer.type, buffer.shape, buffer.read_only};
}

std::optional<Parameter> as_parameter(const ScalarParameter& scalar) { return scalar; }

std::optional<Parameter> as_parameter(const Stmt& declaration) {
  if (const auto* loop = std::get_if<For>(&declaration)) return ScalarParameter{loop->variable};
  if (const auto* view = std::get_if<View>(&declaration)) return as_parameter(view->buffer);
  if (const auto* allocate = std::get_if<Allocate>(&declaration)) return as_parameter(allocate->buffer);
  const auto& [name, value] = std::get<Let>(declaration);
  return value.type().lanes == 1 ? as_parameter(ScalarParameter{name, value.type().scalar}) : std::nullopt;
}

class Outliner {
 public:
  explicit Outliner(const Module& module) : names_(module), out_of_reach_(functions_with_status(module)) {
    for (const Function& function : module.functions) {
      if (function.kernel || function.task) out_of_reach_.insert(function.name);
    }
  }

  std::vector<Function> tasks_from(Function& entry) && {
    for (const Parameter& parameter : entry.parameters) {
      around_.declare(name_of(parameter), std::visit([](const auto& it) { return as_parameter(it); }, parameter));
    }
    outline(entry.body);
    return std::move(tasks_);
  }

 private:
  bool suits_threads(const For& loop) const {
    if (loop.kind != Loop::parallel || as_integer(loop.begin) != 0 || as_integer(loop.end).value_or(0) < 2)
      return false;
    bool suits = true;
    walk(loop.body, [&](const Stmt& stmt) {
      const auto* call = std::get_if<Call>(&stmt);
      suits = suits && (call == nullptr || !out_of_reach_.contains(call->function));
    });
    return suits;
  }

  // It is empty if one of them cannot be passed. A name that is not found is a constant's, or is declared in the loop.
  std::vector<Parameter> captures_of(const For& loop) const {
    std::vector<Parameter> captures;
    for (const std::string& name : names_used_in(loop.body)) {
      const std::optional<Parameter>* found = around_.find(name);
      if (found == nullptr) continue;
      if (!*found) return {};
      captures.push_back(**found);
    }
    return captures;
  }

  bool replace_with_fork(Stmt& stmt) {
    const auto* loop = std::get_if<For>(&stmt);
    if (loop == nullptr || !suits_threads(*loop)) return false;
    std::vector<Parameter> captures = captures_of(*loop);
    if (captures.empty()) return false;
    Call fork{names_.like("task" + std::to_string(tasks_.size()))};
    std::ranges::transform(captures, std::back_inserter(fork.arguments), argument_for);
    tasks_.push_back({.name = fork.function, .parameters = std::move(captures), .task = true});
    tasks_.back().body.push_back(std::exchange(stmt, std::move(fork)));
    return true;
  }

  void declare(const Stmt& stmt) {
    if (const std::string* name = declared_name(stmt)) around_.declare(*name, as_parameter(stmt));
  }

  void outline(Block& block) {
    for (Stmt& stmt : block) {
      if (replace_with_fork(stmt)) continue;
      if (std::holds_alternative<Let>(stmt) || std::holds_alternative<View>(stmt)) declare(stmt);
      for_each_block(stmt, [&](Block& inner) {
        around_.nest([&] {
          declare(stmt);
          outline(inner);
        });
      });
    }
  }

  FreshNames names_;
  std::set<std::string> out_of_reach_;      // A task cannot call these functions.
  Scope<std::optional<Parameter>> around_;  // Each name in sight has the parameter that would pass it, if one can.
  std::vector<Function> tasks_;
};

}  // namespace

Module outline_tasks(Module module, const Target& /*target*/) {
  if (module.functions.back().kernel) return module;
  std::vector<Function> tasks = Outliner(module).tasks_from(module.functions.back());
  module.functions.insert(module.functions.end() - 1, std::make_move_iterator(tasks.begin()),
                          std::make_move_iterator(tasks.end()));
  return module;
}

}  // namespace weir

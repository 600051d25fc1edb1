#include "weir/passes/prune.h"

#include <algorithm>
#include <unordered_set>

#include "weir/passes/names.h"

namespace weir {
namespace {

bool is_idle(const Block& block) {
  return std::ranges::all_of(block, [](const Stmt& stmt) { return std::holds_alternative<Comment>(stmt); });
}

// Goes backwards, so that it meets every use of a name before the declaration.
struct Pruner {
  std::unordered_set<std::string> used;
  std::unordered_set<std::string> called;

  // Whether the statement stays, given that its blocks are pruned already.
  bool keeps(const Stmt& stmt) {
    const std::string* name = declared_name(stmt);
    const bool needed = name == nullptr || used.erase(*name) > 0;
    if (const auto* loop = std::get_if<For>(&stmt)) return !is_idle(loop->body);
    if (const auto* branch = std::get_if<If>(&stmt)) return !is_idle(branch->then) || !is_idle(branch->otherwise);
    return needed;
  }

  void run(Block& block) {
    Block reversed;
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) {
      for_each_block(*stmt, [&](Block& inner) { run(inner); });
      if (keeps(*stmt)) {
        for_each_use(*stmt, [&](const std::string& name) { used.insert(name); });
        if (const auto* call = std::get_if<Call>(&*stmt)) called.insert(call->function);
        reversed.push_back(std::move(*stmt));
      } else if (auto* allocate = std::get_if<Allocate>(&*stmt)) {
        std::move(allocate->body.rbegin(), allocate->body.rend(), std::back_inserter(reversed));
      }
    }
    block.assign(std::make_move_iterator(reversed.rbegin()), std::make_move_iterator(reversed.rend()));
  }
};

}  // namespace

Module prune(Module module) {
  Pruner pruner{.called = {module.functions.back().name}};
  std::for_each(module.functions.rbegin(), module.functions.rend(), [&](Function& function) {
    if (!pruner.called.contains(function.name)) return;
    pruner.run(function.body);
    for (const Parameter& parameter : function.parameters) pruner.used.erase(name_of(parameter));
  });
  std::erase_if(module.functions, [&](const Function& function) { return !pruner.called.contains(function.name); });
  std::erase_if(module.constants, [&](const Constant& constant) { return !pruner.used.contains(constant.name); });
  for (Function& function : module.functions) rename_hiding(module, function);
  return module;
}

}  // namespace weir

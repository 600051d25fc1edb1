#include "weir/passes/names.h"

#include <map>
#include <set>

#include "weir/ir/scope.h"

namespace weir {
namespace {

template <typename Statement>
auto* name_in(Statement& stmt) {
  if (auto* loop = std::get_if<For>(&stmt)) return &loop->variable;
  if (auto* let = std::get_if<Let>(&stmt)) return &let->name;
  if (auto* view = std::get_if<View>(&stmt)) return &view->buffer.name;
  auto* allocate = std::get_if<Allocate>(&stmt);
  return allocate != nullptr ? &allocate->buffer.name : nullptr;
}

// From a name as it was to the name of its innermost declaration, where they differ.
using Renaming = std::map<std::string, std::string>;

void rename(std::string& name, const Renaming& renaming) {
  if (const auto found = renaming.find(name); found != renaming.end()) name = found->second;
}

void rename(Place& place, const Renaming& renaming) {
  rename(place.buffer, renaming);
  if (place.guard) rename(place.guard->otherwise, renaming);
}

void rename(Expr& e, const Renaming& renaming) {
  e = transform(e, [&](const Expr& node) {
    const auto found = renaming.find(node.name());
    const bool named = node.op() == Op::variable || node.op() == Op::load;
    return named && found != renaming.end() ? Expr(node.op(), node.type(), node.args(), found->second) : node;
  });
}

void rename_uses(Stmt& stmt, const Renaming& renaming) {
  if (renaming.empty()) return;
  for_each_expr(stmt, [&](Expr& e) { rename(e, renaming); });
  for_each_place(stmt, [&](Place& place) { rename(place, renaming); });
  if (auto* store = std::get_if<Store>(&stmt)) rename(store->buffer, renaming);
  if (auto* shuffle = std::get_if<Shuffle>(&stmt)) rename(shuffle->buffer, renaming);
  if (auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
    for (Slice& slice : intrinsic->slices) rename(slice.buffer, renaming);
  }
}

class Renamer {
 public:
  Renamer(const Module& module, const Function& function, bool unique = false)
      : fresh_(module, function), unique_(unique) {}

  void reserve(const std::string& name) {
    fresh_.like(name);
    visible_.declare(name, {});
  }

  void run(Function& function) {
    Renaming renaming;
    for (Parameter& parameter : function.parameters) {
      std::visit([&](auto& either) { declare(either.name, renaming); }, parameter);
    }
    run(function.body, renaming);
  }

 private:
  void declare(std::string& name, Renaming& renaming) {
    const bool repeated = unique_ && !seen_.insert(name).second;
    if (repeated || visible_.find(name) != nullptr) name = renaming[name] = fresh_.like(name);
    visible_.declare(name, {});
  }

  void run(Block& block, Renaming renaming, std::string* declared_by_parent = nullptr) {
    visible_.nest([&] {
      if (declared_by_parent != nullptr) declare(*declared_by_parent, renaming);
      for (Stmt& stmt : block) {
        rename_uses(stmt, renaming);
        if (std::holds_alternative<Let>(stmt) || std::holds_alternative<View>(stmt)) declare(*name_in(stmt), renaming);
        for_each_block(stmt, [&](Block& inner) { run(inner, renaming, name_in(stmt)); });
      }
    });
  }

  FreshNames fresh_;
  bool unique_;
  std::set<std::string> seen_;
  Scope<std::monostate> visible_;
};

}  // namespace

FreshNames::FreshNames(const Module& module, const Function& function) : module_(module) {
  for (const Parameter& parameter : function.parameters) taken_[name_of(parameter)] = 0;
  walk(function.body, [&](const Stmt& stmt) {
    if (const std::string* name = declared_name(stmt)) taken_[*name] = 0;
  });
}

FreshNames::FreshNames(const Module& module) : module_(module) {
  for (const Function& function : module.functions) taken_[function.name] = 0;
}

std::string FreshNames::like(const std::string& stem) {
  if (stems_.insert(stem).second) {
    for (const Constant& constant : module_.constants) {
      if (constant.name.starts_with(stem)) taken_.emplace(constant.name, 0);
    }
  }
  std::string name = stem;
  while (!taken_.emplace(name, 0).second) name = fmt::format("{}_{}", stem, ++taken_[stem]);
  return name;
}

const std::string* declared_name(const Stmt& stmt) { return name_in(stmt); }

Argument argument_for(const Parameter& parameter) {
  if (const auto* scalar = std::get_if<ScalarParameter>(&parameter)) return variable(scalar->name, scalar->type);
  return Place{name_of(parameter)};
}

void rename_hiding(const Module& module, Function& function) { Renamer(module, function).run(function); }

void rename_repeated(const Module& module, Function& function) { Renamer(module, function, true).run(function); }

void vacate(const std::string& name, const Module& module, Function& function) {
  Renamer renamer(module, function);
  renamer.reserve(name);
  renamer.run(function);
}

}  // namespace weir

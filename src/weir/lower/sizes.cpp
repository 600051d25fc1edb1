#include "weir/lower/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

namespace weir {

namespace {

Stmt refuse_unless(const Expr& condition, const std::string& reason) {
  return If{apply(Op::logical_not, {condition}), {Refuse{reason}}};
}

}  // namespace

Block check_bounds(const std::vector<Dim>& dims) {
  Block block;
  for (const auto& [name, size] : dims) {
    // The size itself knows its bounds, so the simplifier would drop a test of it.
    const Expr given = variable(size.name());
    const Interval range = bounds(size, {});
    block.push_back(refuse_unless(less_equal(range.min, given) & less_equal(given, range.max),
                                  fmt::format("{} must be in {}..{}", name, range.min, range.max)));
  }
  return block;
}

Block RequirementChecks::first() {
  Block block;
  std::erase_if(waiting_, [&](const Requirement& requirement) {
    const auto is_unknown = [&](const Expr& size) { return unknown_.contains(size.name()); };
    if (std::ranges::any_of(sizes_in(requirement.condition), is_unknown)) return false;
    block.push_back(refuse_unless(requirement.condition, requirement.reason));
    return true;
  });
  return block;
}

Block RequirementChecks::after(const Part& part) {
  const bool measures = std::erase_if(unknown_, [&](const auto& size) { return size.second == part.output; }) > 0;
  return measures ? first() : Block();
}

Extents sizes_for_caller(const Graph& graph) {
  std::vector<Port> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Boundary& output : graph.outputs) outputs.push_back(output.port);
  return sizes_from_data(outputs);
}

Module with_sizes_passed(Module module) {
  std::map<std::string, std::vector<Expr>> taken;
  for (Function& function : std::span(module.functions).first(module.functions.size() - 1)) {
    std::vector<Expr>& sizes = taken[function.name];
    walk(std::as_const(function.body),
         [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { add_sizes(e, sizes); }); });
    for (const Expr& size : sizes) function.parameters.emplace_back(ScalarParameter{size.name()});
  }
  walk(module.functions.back().body, [&](Stmt& stmt) {
    if (auto* call = std::get_if<Call>(&stmt))
      std::ranges::copy(taken[call->function], std::back_inserter(call->arguments));
  });
  return module;
}

Expr at_bounds(const Expr& e) {
  if (!e.uses_sizes()) return e;
  return transform(e, [](const Expr& node) {
    if (!node.uses_sizes()) return node;
    if (node.type() == Scalar::boolean) return integer(Scalar::boolean, 1);
    const bool cuts = node.op() == Op::min && !node.arg(0).uses_sizes();
    return cuts ? node.arg(0) : node;
  });
}

}  // namespace weir

#include "weir/graph/weighs_channels.h"

#include <algorithm>

namespace weir {

bool weighs_channels(const Graph& graph, const Part& part, const std::string& rows) {
  std::vector<Axis> axes = output_axes(graph, part);
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  if (!part.reduction || !is_contraction(part) || axes.empty()) return false;
  std::vector<Expr> weights = find_all(part.reduction->term, Op::load);
  std::erase_if(weights, [&](const Expr& load) { return !is_constant(graph, load); });
  const auto follow = [&](const std::string& axis) {
    return std::ranges::any_of(weights, [&](const Expr& load) { return uses(load, axis); });
  };
  return follow(axes.back().name) && !follow(rows);
}

}  // namespace weir

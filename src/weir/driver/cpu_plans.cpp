#include "weir/driver/cpu_plans.h"

#include "weir/driver/budget.h"
#include "weir/driver/threading.h"
#include "weir/rewrite/pack_operands.h"
#include "weir/rewrite/winograd.h"

namespace weir {
namespace {

Front plans_for_one_thread(const Graph& graph, const Options& options) {
  const Target& target = options.target;
  const Front::Search search = [target, io = options.io, cascade = options.cascade](const Graph& searched) {
    return cascade ? search_cascades(searched, target, io) : std::vector{without_cascades(searched, target, io)};
  };
  const Cuts cuts = options.cascade ? Cuts::all : Cuts::rows;
  if (target.lanes > 1 && !target.single_issue) {
    // Winograd's parts are one operator only as a cascade.
    Graph faster = pack_operands(options.cascade ? use_winograd(graph, options.fast_math) : graph, widest_tile(target));
    if (!same_formulas(faster, graph)) return {graph, std::move(faster), search, target, options.io, cuts};
  }
  return {graph, search(graph), target, options.io, cuts};
}

}  // namespace

Front plans_for(const Graph& graph, const Options& options) {
  Front front = plans_for_one_thread(graph, options);
  if (options.threads == 1) return front;
  return shared_among_threads(choose_plan(front, options), threading_for(options), options.target);
}

const Plan& choose_plan(Front& front, const Options& options) {
  if (options.least_ram) return front.smallest();
  if (!options.ram) return front.balanced();
  const Plan* plan = front.fastest_within(*options.ram);
  if (plan == nullptr) fail_budget(*options.ram, front, options);
  return *plan;
}

}  // namespace weir

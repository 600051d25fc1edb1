#include "weir/plan/stage_cycles.h"

#include <algorithm>
#include <numeric>

namespace weir {

std::vector<std::vector<double>> stage_cycles(const Plan& plan, const Target& target) {
  const Liveness liveness(plan.graph(), plan.io);
  CostModel costs(plan.graph(), liveness, target);
  std::vector<std::vector<double>> all;
  for (const PricedCascade& priced : plan.cascades) {
    std::vector<double>& cycles = all.emplace_back();
    if (priced.cascade.slots.size() == 1) {
      cycles = {priced.price.cycles};
      continue;
    }
    for (const Usage& usage : costs.usage(priced.cascade)) cycles.push_back(std::max(1.0, usage.cycles));
    const double in_kernels = std::accumulate(cycles.begin(), cycles.end(), 0.0);
    for (double& share : cycles) share *= priced.price.cycles / in_kernels;
  }
  return all;
}

}  // namespace weir

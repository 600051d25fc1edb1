#include "weir/cascade/front.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weir {

Front::Front(const Graph& graph, const std::vector<Draft>& drafts, const Target& target, Io io)
    : graph_(std::make_shared<const Graph>(graph)) {
  for (const Draft& draft : drafts) layouts_.emplace_back(graph, draft, target, io);
  keep_those_that_fit(layouts_, target);
  std::ranges::stable_sort(layouts_, {}, &Layout::cycles);
}

const Plan& Front::plan(size_t index) {
  const auto [entry, fresh] = plans_.try_emplace(index);
  if (fresh) {
    entry->second = layouts_[index].placed();
    entry->second.graph = graph_;
  }
  return entry->second;
}

const Plan& Front::smallest_within(double cycles) {
  std::vector<size_t> order(std::ranges::upper_bound(layouts_, cycles, {}, &Layout::cycles) - layouts_.begin());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return layouts_[index].least_ram(); });
  size_t best = order.front();
  for (const size_t index : order) {
    if (layouts_[index].least_ram() > plan(best).ram) break;
    if (std::pair(plan(index).ram, index) < std::pair(plan(best).ram, best)) best = index;
  }
  return plan(best);
}

const Plan& Front::smallest() { return smallest_within(HUGE_VAL); }

const Plan& Front::balanced() { return smallest_within(layouts_.front().cycles() * 1.02); }

const Plan* Front::fastest_within(Bytes ram) {
  for (size_t index = 0; index < layouts_.size(); ++index) {
    if (layouts_[index].least_ram() <= ram && plan(index).ram <= ram) return &plan(index);
  }
  return nullptr;
}

std::vector<const Plan*> Front::all() {
  std::vector<const Plan*> plans;
  for (const Plan* next = fastest_within(INT64_MAX); next != nullptr; next = fastest_within(next->ram - 1)) {
    plans.insert(plans.begin(), next);
  }
  return plans;
}

}  // namespace weir

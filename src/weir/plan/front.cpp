#include "weir/plan/front.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace weir {

Bytes priced_bytes(const Draft& draft) {
  Bytes bytes = 0;
  for (const PricedCascade& priced : draft.cascades) bytes = std::max(bytes, priced.price.bytes);
  return bytes;
}

const Plan& Front::Entry::plan() {
  if (!placed) {
    placed = unplaced.placed();
    placed->cycles = cycles;
  }
  return *placed;
}

Front::Front(const std::vector<Draft>& drafts, Target target, Io io, Deepen deepen)
    : target_(std::move(target)), io_(io), deepen_(std::move(deepen)) {
  add(drafts);
  if (entries_.empty()) add_smaller();
  if (entries_.empty()) fail_banks(least_shortfall_, target_);
  balanced_cycles_ = entries_.front().cycles * target_.fronts.default_slowdown;
}

void Front::add(const std::vector<Draft>& drafts) {
  std::list<Entry> added;
  double toll = 0;
  for (const Draft& draft : drafts) {
    if (recomputed_macs(draft) == 0) ceiling_ = std::min(ceiling_, priced_bytes(draft));
    UnplacedPlan unplaced(draft, target_, io_);
    least_shortfall_ = std::min(least_shortfall_, unplaced.shortfall());
    if (unplaced.shortfall() > 0) continue;
    if (balanced_cycles_ > 0) toll = std::max(toll, balanced_cycles_ + 1 - unplaced.cycles());
    added.push_back({std::move(unplaced)});
  }
  for (Entry& entry : added) entry.cycles = entry.unplaced.cycles() + toll;
  entries_.splice(entries_.end(), added);
  entries_.sort([](const Entry& a, const Entry& b) { return a.cycles < b.cycles; });
}

void Front::add_smaller() {
  if (const Deepen deepen = std::exchange(deepen_, {})) deepen(*this);
}

const Plan& Front::smallest_within(double cycles) {
  std::vector<Entry*> order;
  for (Entry& entry : entries_) {
    if (entry.cycles <= cycles) order.push_back(&entry);
  }
  std::ranges::stable_sort(order, {}, [](const Entry* entry) { return entry->unplaced.least_ram(); });
  Bytes least = INT64_MAX;
  for (Entry* entry : order) {
    if (entry->unplaced.least_ram() >= least) break;
    least = std::min(least, entry->plan().ram);
  }
  return *first_within(least, cycles);
}

const Plan* Front::first_within(Bytes ram, double cycles) {
  for (Entry& entry : entries_) {
    if (entry.cycles > cycles) break;
    if (entry.unplaced.least_ram() <= ram && entry.plan().ram <= ram) return &entry.plan();
  }
  return nullptr;
}

const Plan& Front::smallest() {
  add_smaller();
  return smallest_within(HUGE_VAL);
}

const Plan& Front::balanced() { return smallest_within(balanced_cycles_); }

const Plan* Front::fastest_within(Bytes ram) {
  if (const Plan* plan = first_within(ram, balanced_cycles_)) return plan;
  add_smaller();
  return first_within(ram, HUGE_VAL);
}

std::vector<const Plan*> Front::all() {
  std::vector<const Plan*> plans;
  for (const Plan* next = fastest_within(INT64_MAX); next != nullptr; next = fastest_within(next->ram - 1)) {
    plans.insert(plans.begin(), next);
  }
  return plans;
}

}  // namespace weir

#include "weir/plan/front.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "weir/plan/stripe_choice.h"

namespace weir {
namespace {

// Without a budget, the plan is the smallest that takes at most this times as long as the fastest.
constexpr double kBalancedSlowdown = 1.02;

Bytes priced_bytes(const Draft& draft) {
  Bytes bytes = 0;
  for (const PricedCascade& priced : draft.cascades) bytes = std::max(bytes, priced.price.bytes);
  return bytes;
}

bool recomputes_rows(const Draft& draft) {
  return std::ranges::any_of(draft.cascades,
                             [](const PricedCascade& priced) { return priced.price.recomputed_macs > 0; });
}

}  // namespace

const Plan& Front::Candidate::plan() {
  if (!placed) {
    placed = layout.placed();
    placed->cycles = cycles;
    placed->graph = {source, &source->graph};
    placed->pieces = source->pieces;
    placed->halo_macs = source->halo_macs;
  }
  return *placed;
}

Front::Front(const Graph& graph, const std::vector<Draft>& drafts, const Target& target, Io io, Cuts cuts)
    : Front(StripedGraph{graph}, drafts, target, io, cuts) {}

Front::Front(StripedGraph model, const std::vector<Draft>& drafts, const Target& target, Io io, Cuts cuts)
    : model_(std::make_shared<const StripedGraph>(std::move(model))),
      target_(target),
      io_(io),
      stripes_pending_(cuts == Cuts::all) {
  start(model_, drafts);
}

Front::Front(const Graph& graph, Graph faster, Search search, const Target& target, Io io, Cuts cuts)
    : model_(std::make_shared<const StripedGraph>(StripedGraph{graph})),
      target_(target),
      io_(io),
      pending_search_(std::move(search)),
      stripes_pending_(cuts == Cuts::all) {
  const auto source = std::make_shared<const StripedGraph>(StripedGraph{std::move(faster)});
  start(source, pending_search_(source->graph));
}

void Front::start(const std::shared_ptr<const StripedGraph>& source, const std::vector<Draft>& drafts) {
  add(source, drafts);
  if (candidates_.empty()) add_smaller();
  if (candidates_.empty()) fail_banks(least_shortfall_, target_);
  balanced_cycles_ = candidates_.front().cycles * kBalancedSlowdown;
}

// The drafts are all slowed alike, if that is needed to put the fastest after the balanced plan.
void Front::add(const std::shared_ptr<const StripedGraph>& source, const std::vector<Draft>& drafts) {
  std::list<Candidate> added;
  double toll = 0;
  for (const Draft& draft : drafts) {
    if (!recomputes_rows(draft)) ceiling_ = std::min(ceiling_, priced_bytes(draft));
    UnplacedPlan layout(source->graph, draft, target_, io_);
    least_shortfall_ = std::min(least_shortfall_, layout.shortfall());
    if (layout.shortfall() > 0) continue;
    if (balanced_cycles_ > 0) toll = std::max(toll, balanced_cycles_ + 1 - layout.cycles());
    added.push_back({source, std::move(layout)});
  }
  for (Candidate& candidate : added) candidate.cycles = candidate.layout.cycles() + toll;
  candidates_.splice(candidates_.end(), added);
  candidates_.sort([](const Candidate& a, const Candidate& b) { return a.cycles < b.cycles; });
}

void Front::add_smaller() {
  if (const Search search = std::exchange(pending_search_, {})) add(model_, search(graph()));
  if (!std::exchange(stripes_pending_, false)) return;
  for (const std::vector<Striping>& stripings : choose_stripings(graph(), io_)) {
    const auto source = std::make_shared<const StripedGraph>(cut_into_stripes(graph(), stripings));
    std::vector<Draft> drafts = search_cascades(source->graph, target_, io_, ceiling_);
    std::erase_if(drafts, [&](const Draft& draft) { return priced_bytes(draft) >= ceiling_; });
    add(source, drafts);
  }
}

const Plan& Front::smallest_within(double cycles) {
  std::vector<Candidate*> order;
  for (Candidate& candidate : candidates_) {
    if (candidate.cycles <= cycles) order.push_back(&candidate);
  }
  std::ranges::stable_sort(order, {}, [](const Candidate* candidate) { return candidate->layout.least_ram(); });
  Bytes least = INT64_MAX;
  for (Candidate* candidate : order) {
    if (candidate->layout.least_ram() >= least) break;
    least = std::min(least, candidate->plan().ram);
  }
  return *first_within(least, cycles);
}

const Plan* Front::first_within(Bytes ram, double cycles) {
  for (Candidate& candidate : candidates_) {
    if (candidate.cycles > cycles) break;
    if (candidate.layout.least_ram() <= ram && candidate.plan().ram <= ram) return &candidate.plan();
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

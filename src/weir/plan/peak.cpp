#include "weir/plan/peak.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace weir {
namespace {

using Lives = std::map<TensorId, std::vector<Lifetime>>;

// The tensors that pass between the cascades before `position` and the rest.
std::set<TensorId> live_before(const Plan& plan, size_t position) {
  std::set<TensorId> live;
  for (const TensorId output : outputs_of(plan.graph())) live.insert(output);
  for (size_t later = plan.cascades.size(); later-- > position;) {
    const std::vector<Slot>& slots = plan.cascades[later].cascade.slots;
    for (const Slot& slot : slots) {
      for (const Source& source : slot.stage->sources) live.insert(source.tensor);
    }
    for (const Slot& slot : slots) {
      const Part& part = slot.stage->part;
      const bool continues = part.loop && !part.loop->joined && part.loop->peels.front().stripes.min > 0 &&
                             !plan.graph().tensors[part.output].stripe;  // It adds to what earlier peels wrote.
      for (const TensorId output : continues ? std::vector<TensorId>() : outputs_of(part)) live.erase(output);
    }
  }
  return live;
}

// On a cascade's own clock, for every tensor that is in the workspace while it runs.
Lives lives_during(const Plan& plan, size_t position, Trace trace) {
  const auto rows = [&](TensorId tensor) -> std::vector<Lifetime>& {
    const size_t count = lifetime_count(plan.graph().tensors[tensor]);
    return trace.rows.try_emplace(tensor, count, Lifetime{kNever, kNever}).first->second;
  };
  for (const TensorId tensor : live_before(plan, position + 1)) {
    for (Lifetime& life : rows(tensor)) life.last = trace.duration;
  }
  const StripeLoop* loop = outer_loop(plan.cascades[position].cascade);
  if (loop != nullptr && loop->peels.front().stripes.size() > 1) {
    for (const auto& [tensor, box] : loop->peels.front().boxes) {
      if (!plan.graph().tensors[tensor].stripe) std::ranges::fill(rows(tensor), Lifetime{0, trace.duration});
    }
    std::ranges::fill(rows(plan.graph().parts[loop->end - 1].output), Lifetime{0, trace.duration});
  }
  std::erase_if(trace.rows, [&](const auto& entry) { return plan.homes.at(entry.first).peak_rows == 0; });
  return std::move(trace.rows);
}

Bytes row_bytes(const Plan& plan, TensorId tensor) {
  const Rows rows = rows_of(plan.graph().tensors[tensor]);
  return rows.planes * rows.bytes;
}

// Rings are the same size throughout, so they have no say.
int64_t fullest_moment(const Plan& plan, const Lives& lives, int64_t duration) {
  std::vector<Bytes> changes(duration + 2);
  for (const auto& [tensor, rows] : lives) {
    if (plan.homes.at(tensor).kind == Home::Kind::ring) continue;
    for (size_t k = 0; k < rows.size(); ++k) {
      const Bytes bytes = rows_sharing(plan.graph().tensors[tensor], k) * row_bytes(plan, tensor);
      changes[std::max<int64_t>(rows[k].first, 0)] += bytes;
      changes[rows[k].last + 1] -= bytes;
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max_element(changes) - changes.begin();
}

int64_t rows_held(const Tensor& tensor, const Home& home, const std::vector<Lifetime>& rows, int64_t time) {
  if (home.kind == Home::Kind::ring) return home.peak_rows;
  int64_t held = 0;
  for (size_t k = 0; k < rows.size(); ++k)
    held += rows[k].first <= time && time <= rows[k].last ? rows_sharing(tensor, k) : 0;
  return held;
}

}  // namespace

std::vector<LiveRows> rows_at_peak(const Plan& plan) {
  if (plan.cascades.empty()) return {};
  const auto position = static_cast<size_t>(std::ranges::max_element(plan.live_bytes) - plan.live_bytes.begin());
  const Trace trace = trace_of(plan.graph(), plan.cascades[position].cascade);
  const Lives lives = lives_during(plan, position, trace);
  const int64_t time = fullest_moment(plan, lives, trace.duration);
  std::vector<LiveRows> holdings;
  for (const auto& [tensor, rows] : lives) {
    const int64_t held = rows_held(plan.graph().tensors[tensor], plan.homes.at(tensor), rows, time);
    if (held > 0) holdings.push_back({tensor, held, held * row_bytes(plan, tensor)});
  }
  std::ranges::stable_sort(holdings, std::greater(), &LiveRows::bytes);
  return holdings;
}

}  // namespace weir

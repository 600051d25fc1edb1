#include "weir/schedule/cascade.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

namespace weir {
namespace {

// Rows at the edges blur a window's rate, so it goes to the nearest whole ratio. Over a long stage, a ring would grow
// by all that this leaves out, so there it is the pace in the middle.
double ratio_of(const Stage& stage, const Source& source) {
  const Pace pace = source.needs.pace_in({stage.steps / 2, stage.steps / 2}).value_or(Pace());
  if (stage.steps > kMostRounds && pace.shift > 0)
    return static_cast<double>(pace.shift) / static_cast<double>(pace.period);
  return source.rate >= 1 ? std::round(source.rate) : 1 / std::round(1 / source.rate);
}

// The ticks in a unit of time: the fewest that make each period whole, or else that make the shortest 1.
double ticks_in_unit(const std::vector<double>& periods) {
  const double shortest = std::ranges::min(periods);
  for (int64_t unit = 1; unit <= kLongestUnit; ++unit) {
    const double ticks = static_cast<double>(unit) / shortest;
    const auto is_whole = [&](double period) { return std::abs(std::remainder(period * ticks, 1.0)) < 1e-6; };
    if (std::ranges::all_of(periods, is_whole)) return ticks;
  }
  return 1 / shortest;
}

struct Edge {
  size_t producer = 0;
  size_t reader = 0;
  int64_t delay = 0;  // The least that the reader's lag exceeds the producer's.
};

std::vector<Edge> edges_of(const Cascade& cascade) {
  std::vector<Edge> edges;
  for (size_t reader = 0; reader < cascade.slots.size(); ++reader) {
    const Slot& slot = cascade.slots[reader];
    for (const Source& source : slot.stage->sources) {
      const std::optional<size_t> producer = producer_of(cascade, source.tensor);
      if (!producer) continue;
      std::optional<int64_t> delay;
      source.needs.sample({0, stripes_of(cascade, slot) - 1}, cascade.height, 1, [&](int64_t stripe, Interval rows) {
        const int64_t ready = rows.max / cascade.height * cascade.slots[*producer].period;
        delay = std::max(delay.value_or(INT64_MIN), ready - stripe * slot.period);
      });
      if (delay) edges.push_back({*producer, reader, *delay});
    }
  }
  return edges;
}

// The steps inside an inner loop come again for each stripe, so what any of them touches is needed during them all.
void interleave_inner_loops(const Cascade& cascade, std::vector<Step>& steps) {
  const auto loop_at = [&](size_t slot) {
    return slot < cascade.slots.size() ? inner_loop(cascade.slots[slot].stage->part) : nullptr;
  };
  size_t first = 0;
  for (size_t last = 0; last < steps.size(); ++last) {
    const StripeLoop* loop = loop_at(steps[last].slot);
    if (loop != nullptr && loop == loop_at(steps[last].slot + 1)) continue;
    const Interval during = hull(steps[first].during, steps[last].during);
    for (; first <= last; ++first) steps[first].during = during;
  }
}

}  // namespace

int64_t ticks_of(const Cascade& cascade) {
  int64_t ticks = 0;
  for (const Slot& slot : cascade.slots)
    ticks = std::max(ticks, slot.lag + (stripes_of(cascade, slot) - 1) * slot.period + 1);
  return ticks;
}

std::optional<size_t> producer_of(const Cascade& cascade, TensorId tensor) {
  const auto found = std::ranges::find_if(cascade.slots, [&](const Slot& slot) {
    const Part& part = slot.stage->part;
    return part.output == tensor || (part.routine && std::ranges::count(outputs_of(part), tensor) > 0);
  });
  return found == cascade.slots.end() ? std::nullopt : std::optional<size_t>(found - cascade.slots.begin());
}

const Slot* recomputed_producer(const Cascade& cascade, const Source& source) {
  const bool may_be = cascade.scattered && source.window > 1;
  const std::optional<size_t> producer = may_be ? producer_of(cascade, source.tensor) : std::nullopt;
  return producer && cascade.slots[*producer].recomputed ? &cascade.slots[*producer] : nullptr;
}

bool can_join(const Cascade& cascade, const Stage& stage) {
  if (!cascade.slots.empty() && outer_loop(cascade) != outer_loop(stage.part)) return false;
  return std::ranges::all_of(stage.sources, [&](const Source& source) {
    const std::optional<size_t> producer = producer_of(cascade, source.tensor);
    if (!producer) return true;
    const Stage& writer = *cascade.slots[*producer].stage;
    return source.first && writes_rows(writer) && writer.part.output == source.tensor;
  });
}

bool set_periods(Cascade& cascade) {
  // The time between two rows spreads from the first stage, through the tensors that stages share.
  std::vector<double> periods(cascade.slots.size());
  std::map<TensorId, double> row_periods;
  periods[0] = 1;
  for (bool spreading = true; spreading;) {
    spreading = false;
    for (size_t i = 0; i < periods.size(); ++i) {
      const Stage& stage = *cascade.slots[i].stage;
      const auto link = [&](TensorId tensor, double rate) {
        if (periods[i] > 0) {
          spreading |= row_periods.try_emplace(tensor, periods[i] / rate).second;
        } else if (const auto known = row_periods.find(tensor); known != row_periods.end()) {
          periods[i] = known->second * rate;
          spreading = true;
        }
      };
      for (const Source& source : stage.sources) {
        if (source.first) link(source.tensor, ratio_of(stage, source));
      }
      if (writes_rows(stage)) link(stage.part.output, 1);
    }
  }
  if (std::ranges::min(periods) == 0) return false;
  const double ticks = ticks_in_unit(periods);
  int64_t most_ticks = kFewTicks;
  for (const Slot& slot : cascade.slots) most_ticks = std::max(most_ticks, kMostTicksForARow * slot.stage->steps);
  for (size_t i = 0; i < periods.size(); ++i) {
    Slot& slot = cascade.slots[i];
    if (periods[i] * ticks * static_cast<double>(slot.stage->steps) > static_cast<double>(most_ticks)) return false;
    slot.period = std::llround(periods[i] * ticks);
  }
  return true;
}

bool set_lags(Cascade& cascade) {
  std::vector<Slot>& slots = cascade.slots;
  const std::vector<Edge> edges = edges_of(cascade);
  std::vector<std::optional<int64_t>> earliest(slots.size());
  for (const auto& [producer, reader, delay] : edges) {
    earliest[reader] = std::max(earliest[reader].value_or(INT64_MIN), earliest[producer].value_or(0) + delay);
  }
  // The last stages start as early as they can, and the others as late as those allow.
  std::vector<std::optional<int64_t>> latest(slots.size());
  const auto lag = [&](size_t slot) { return latest[slot].value_or(earliest[slot].value_or(0)); };
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    latest[edge->producer] = std::min(latest[edge->producer].value_or(INT64_MAX), lag(edge->reader) - edge->delay);
  }
  for (size_t slot = 0; slot < slots.size(); ++slot) slots[slot].lag = lag(slot);
  const int64_t start = std::ranges::min_element(slots, {}, &Slot::lag)->lag;
  for (Slot& slot : slots) slot.lag -= start;
  return ticks_of(cascade) <= INT32_MAX;
}

bool can_recompute(const Graph& graph, const Cascade& cascade, size_t slot) {
  const Stage& stage = *cascade.slots[slot].stage;
  if (!cascade.scattered || !stage.pointwise || rows_of(graph.tensors[stage.part.output]).planes > 1) return false;
  int64_t reads = 0;
  for (const Slot& reader : cascade.slots) {
    for (const Source& source : reader.stage->sources) {
      if (source.tensor != stage.part.output) continue;
      if (source.window == 1 || inner_loop(reader.stage->part) != inner_loop(stage.part)) return false;
      ++reads;
    }
  }
  return reads == 1;
}

bool has_sound_inner_loops(const Graph& graph, const Cascade& cascade) {
  std::map<const StripeLoop*, size_t> members;
  for (const Slot& slot : cascade.slots) {
    const Stage& stage = *slot.stage;
    if (inner_loop(stage.part) == nullptr) continue;
    ++members[stage.part.loop.get()];
    for (const Source& source : stage.sources) {
      if (!graph.tensors[source.tensor].stripe) continue;
      const std::optional<size_t> producer = producer_of(cascade, source.tensor);
      if (!producer || slot.recomputed) return false;
      const Slot& writer = cascade.slots[*producer];
      const bool together = source.first == variable(stage.axis) && source.window == 1 &&
                            writer.stage->steps == stage.steps && writer.lag == slot.lag &&
                            writer.period == slot.period;
      if (!writer.recomputed && !together) return false;
    }
  }
  return std::ranges::all_of(members, [&](const auto& loop) {
    return cascade.height == 1 && loop.second == loop.first->end - loop.first->begin;
  });
}

std::vector<Step> steps_of(const Cascade& cascade) {
  const auto is_long = [&](const Slot& slot) { return stripes_of(cascade, slot) > kMostRounds; };
  const int64_t ticks_in_round =
      std::ranges::any_of(cascade.slots, is_long) ? ceil_div(ticks_of(cascade), kMostRounds) : 1;
  std::vector<std::tuple<int64_t, size_t, int64_t, int64_t>> turns;  // the round, the slot, and its stripes
  std::vector<std::vector<std::pair<size_t, const Source*>>> recomputes(cascade.slots.size());
  for (size_t i = 0; i < cascade.slots.size(); ++i) {
    const Slot& slot = cascade.slots[i];
    if (slot.recomputed) continue;
    for (int64_t stripe = 0; stripe < stripes_of(cascade, slot);) {
      const int64_t round = (slot.lag + stripe * slot.period) / ticks_in_round;
      const int64_t end = ceil_div((round + 1) * ticks_in_round - slot.lag, slot.period);
      turns.emplace_back(round, i, std::exchange(stripe, end), end);
    }
    for (const Source& source : slot.stage->sources) {
      if (const Slot* producer = recomputed_producer(cascade, source))
        recomputes[i].emplace_back(producer - cascade.slots.data(), &source);
    }
  }
  std::ranges::sort(turns);

  std::vector<Step> steps;
  steps.reserve(turns.size());
  const auto next = [&] { return Interval{std::ssize(steps), std::ssize(steps)}; };
  for (const auto& [round, i, stripe, end] : turns) {
    const int64_t first = stripe * cascade.height;
    for (const auto& [producer, source] : recomputes[i]) {
      const Interval need = source->needs[first];
      for (int64_t row = need.min; row <= need.max; ++row) steps.push_back({producer, {row, row}, next(), first});
    }
    Interval during = next();
    if (ticks_in_round > 1) {
      const auto round_of = [](const auto& turn) { return std::get<0>(turn); };
      during = {std::ranges::lower_bound(turns, round, {}, round_of) - turns.begin(),
                std::ranges::upper_bound(turns, round, {}, round_of) - turns.begin() - 1};
    }
    steps.push_back({i, {first, std::min(end * cascade.height, cascade.slots[i].stage->steps) - 1}, during});
  }
  interleave_inner_loops(cascade, steps);
  return steps;
}

}  // namespace weir

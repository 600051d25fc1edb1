#include "weir/cascade/schedule.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace weir {
namespace {

// Rows at the edges blur a window's rate, so it goes to the nearest whole ratio.
double whole_ratio(double rate) { return rate >= 1 ? std::round(rate) : 1 / std::round(1 / rate); }

// The longest time that divides all periods, such as 1/6 for 1/2 and 1/3. If none is near, the shortest period.
double longest_tick(const std::vector<double>& periods) {
  constexpr int kMostTicks = 8;  // in the shortest period
  const double shortest = std::ranges::min(periods);
  for (int ticks = 1; ticks <= kMostTicks; ++ticks) {
    const auto divides = [&](double period) { return std::abs(std::remainder(period / shortest * ticks, 1)) < 1e-6; };
    if (std::ranges::all_of(periods, divides)) return shortest / ticks;
  }
  return shortest;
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
      for (int64_t row = 0; row < slot.stage->steps; ++row) {
        if (source.needs[row].empty()) continue;
        const int64_t ready = source.needs[row].max / cascade.height * cascade.slots[*producer].period;
        delay = std::max(delay.value_or(INT64_MIN), ready - row / cascade.height * slot.period);
      }
      if (delay) edges.push_back({*producer, reader, *delay});
    }
  }
  return edges;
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

bool can_join(const Cascade& cascade, const Stage& stage) {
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
        if (source.first) link(source.tensor, whole_ratio(source.rate));
      }
      if (writes_rows(stage)) link(stage.part.output, 1);
    }
  }
  if (std::ranges::min(periods) == 0) return false;
  const double tick = longest_tick(periods);
  for (size_t i = 0; i < periods.size(); ++i) {
    Slot& slot = cascade.slots[i];
    if (periods[i] / tick * static_cast<double>(slot.stage->steps) > 1 << 24) return false;  // Ticks are indices.
    slot.period = std::llround(periods[i] / tick);
  }
  return true;
}

void set_lags(Cascade& cascade) {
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
}

std::vector<Step> steps_of(const Cascade& cascade) {
  std::vector<std::pair<int64_t, size_t>> turns;
  std::vector<std::vector<std::pair<size_t, const Source*>>> recomputes(cascade.slots.size());
  for (size_t i = 0; i < cascade.slots.size(); ++i) {
    const Slot& slot = cascade.slots[i];
    if (slot.recomputed) continue;
    for (int64_t stripe = 0; stripe < stripes_of(cascade, slot); ++stripe)
      turns.emplace_back(slot.lag + stripe * slot.period, i);
    for (const Source& source : slot.stage->sources) {
      const std::optional<size_t> producer = producer_of(cascade, source.tensor);
      if (producer && cascade.slots[*producer].recomputed) recomputes[i].emplace_back(*producer, &source);
    }
  }
  std::ranges::sort(turns);

  std::vector<Step> steps;
  steps.reserve(turns.size());
  for (const auto& [tick, i] : turns) {
    const Slot& slot = cascade.slots[i];
    const int64_t first = (tick - slot.lag) / slot.period * cascade.height;
    for (const auto& [producer, source] : recomputes[i]) {
      const Interval need = source->needs[first];
      for (int64_t row = need.min; row <= need.max; ++row) steps.push_back({producer, {row, row}, first});
    }
    steps.push_back({i, {first, std::min(first + cascade.height, slot.stage->steps) - 1}});
  }
  return steps;
}

}  // namespace weir

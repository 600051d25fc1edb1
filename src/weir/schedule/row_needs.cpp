#include "weir/schedule/row_needs.h"

#include <numeric>

namespace weir {

RowNeeds::RowNeeds(const std::vector<SteadyRun>& runs, const std::function<Interval(int64_t step)>& rows_at) {
  for (const SteadyRun& run : runs) {
    runs_.push_back({run, rows_.size()});
    for (int64_t phase = 0; phase < run.pace.period; ++phase) rows_.push_back(rows_at(run.steps.min + phase));
  }
}

std::vector<RowNeeds::Run>::const_iterator RowNeeds::run_of(int64_t step) const {
  return std::ranges::lower_bound(runs_, step, {}, [](const Run& run) { return run.steps.max; });
}

Interval RowNeeds::rows_in(const Run& run, int64_t step) const {
  const Interval rows = rows_[run.first + (step - run.steps.min) % run.pace.period];
  const int64_t shift = (step - run.steps.min) / run.pace.period * run.pace.shift;
  return {rows.min + shift, rows.max + shift};
}

Interval RowNeeds::operator[](int64_t step) const { return over({step, step}); }

Interval RowNeeds::over(Interval steps) const {
  Interval rows;
  for (auto run = run_of(steps.min); run != runs_.end() && run->steps.min <= steps.max; ++run) {
    at_both_ends(intersect(steps, run->steps), run->pace.period,
                 [&](int64_t step) { rows = hull(rows, rows_in(*run, step)); });
  }
  return rows;
}

std::optional<Pace> RowNeeds::pace_in(Interval steps) const {
  const auto run = run_of(steps.min);
  return run != runs_.end() && run->steps.contains(steps) ? std::optional(run->pace) : std::nullopt;
}

void RowNeeds::sample(Interval stripes, int64_t height, int64_t cycle,
                      const std::function<void(int64_t, Interval)>& see) const {
  for (const Run& run : runs_) {
    // The stripes at a run's two ends may hold steps of its neighbours.
    const Interval own = intersect(stripes, {run.steps.min / height, run.steps.max / height});
    at_both_ends(own, std::lcm(run.pace.period, cycle) + 1, [&](int64_t stripe) {
      const Interval rows = over({stripe * height, (stripe + 1) * height - 1});
      if (!rows.empty()) see(stripe, rows);
    });
    stripes.min = std::max(stripes.min, own.max + 1);
  }
}

}  // namespace weir

// Away from a tensor's edges, an index repeats itself: so many steps later, it is so much further on.
//
//   2*y + r - 1    every step, 2 further       y % 3 * 640    every 3 steps, the same
//   y / 4          every 4 steps, 1 further    min(y, 99)     either of its sides, but only on one side of y = 99
//
// So what holds in the first and the last period of such a run holds between them, and the time that it takes to plan
// and to audit a loop does not grow with the loop's length.
#pragma once

#include <optional>

#include "weir/ir/bounds.h"

namespace weir {

struct Pace {
  int64_t period = 1;
  int64_t shift = 0;

  bool operator==(const Pace&) const = default;
};

// Of variables. One that is left out stands still.
using Paces = std::map<std::string, Pace>;

// Nothing unless the expression keeps one pace wherever the variables are in their ranges.
std::optional<Pace> pace_of(const Expr& e, const Ranges& ranges, const Paces& paces);

// The same pace, with a period that is also a multiple of `period`. Nothing if that is millions of steps.
std::optional<Pace> stretched(std::optional<Pace> pace, int64_t period);

// The pace that both keep, if they move equally fast.
std::optional<Pace> common_pace(std::optional<Pace> a, std::optional<Pace> b);

struct SteadyRun {
  Interval steps;
  Pace pace;  // Its period is no longer than the run.
};

// Cuts the steps from 0 on into runs for which `pace_in` gives a pace. Nothing if they are so irregular that the runs'
// periods add up to more than 131,072 steps.
std::optional<std::vector<SteadyRun>> steady_runs(int64_t steps,
                                                  const std::function<std::optional<Pace>(Interval)>& pace_in);

// Calls `see` once on each of the first and the last `reach` steps.
template <typename See>
void at_both_ends(Interval steps, int64_t reach, See see) {
  for (int64_t step = steps.min; step <= steps.max; ++step) {
    if (step == steps.min + reach) step = std::max(step, steps.max - reach + 1);
    see(step);
  }
}

}  // namespace weir

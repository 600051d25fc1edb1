// For each step of a stage, the rows of one source that it reads. They are kept as runs of steps with one pace, so
// their size does not grow with the steps. For a convolution of 3 taps and stride 2, padded, over a million rows:
//
//   step 0               rows 0..1
//   steps 1..499,999     rows 1..3, and 2 further on at each step
#pragma once

#include "weir/graph/pace.h"

namespace weir {

class RowNeeds {
 public:
  RowNeeds() = default;

  // `rows_at` is asked only for each run's first period.
  RowNeeds(const std::vector<SteadyRun>& runs, const std::function<Interval(int64_t step)>& rows_at);

  Interval operator[](int64_t step) const;

  // The hull of the rows of all these steps.
  Interval over(Interval steps) const;

  // Nothing unless the steps lie in one run.
  std::optional<Pace> pace_in(Interval steps) const;

  // Calls `see(stripe, rows)` on enough of these stripes of `height` steps to meet the extremes of any quantity that
  // moves evenly with their rows, and with something else that repeats itself every `cycle` stripes. Stripes that read
  // nothing are left out.
  void sample(Interval stripes, int64_t height, int64_t cycle, const std::function<void(int64_t, Interval)>& see) const;

 private:
  struct Run : SteadyRun {
    size_t first = 0;  // where its first period is in `rows_`
  };

  std::vector<Run>::const_iterator run_of(int64_t step) const;
  Interval rows_in(const Run& run, int64_t step) const;

  std::vector<Run> runs_;
  std::vector<Interval> rows_;
};

}  // namespace weir

// The plans that a model can have, and the choice among them. A budget is always checked against a real placement,
// but only those plans are placed whose lower bound leaves them a chance.
#pragma once

#include <functional>
#include <list>

#include "weir/plan/plan.h"

namespace weir {

class Front {
 public:
  // Adds the drafts that cost flash, or time to search for. It is called only when a smaller plan than the balanced
  // one is wanted, or nothing else fits the target's banks.
  using Deepen = std::function<void(Front& front)>;

  Front(const std::vector<Draft>& drafts, Target target, Io io, Deepen deepen = {});

  // These are all slowed alike, if that is needed to put the fastest after the balanced plan.
  void add(const std::vector<Draft>& drafts);

  // The least workspace so far that recomputes nothing. More code is worth its flash only below this.
  Bytes ceiling() const { return ceiling_; }

  const Plan& smallest();

  // The smallest of those that are nearly as fast as the fastest.
  const Plan& balanced();

  // Null if none fits.
  const Plan* fastest_within(Bytes ram);

  // Each is faster and larger than the one before, and is what `fastest_within` gives for its RAM.
  std::vector<const Plan*> all();

 private:
  struct Entry {
    UnplacedPlan unplaced;
    double cycles = 0;
    std::optional<Plan> placed;

    const Plan& plan();
  };

  void add_smaller();
  const Plan* first_within(Bytes ram, double cycles);
  const Plan& smallest_within(double cycles);

  Target target_;
  Io io_;
  Deepen deepen_;
  Bytes ceiling_ = INT64_MAX;
  std::list<Entry> entries_;  // fastest first
  Bytes least_shortfall_ = INT64_MAX;
  double balanced_cycles_ = 0;
};

// The workspace that the draft's prices expect.
Bytes priced_bytes(const Draft& draft);

}  // namespace weir

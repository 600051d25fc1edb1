// The plans that a model can have, and the choice among them. A budget is always checked against a real placement,
// but only those plans are placed whose lower bound leaves them a chance.
#pragma once

#include "weir/cascade/plan.h"

namespace weir {

class Front {
 public:
  Front(const Graph& graph, const std::vector<Draft>& drafts, const Target& target, Io io);

  const Plan& smallest();

  // The smallest of those within 2% of the fastest.
  const Plan& balanced();

  // Null if none fits.
  const Plan* fastest_within(Bytes ram);

  // Each is faster and larger than the one before, and is what `fastest_within` gives for its RAM.
  std::vector<const Plan*> all();

 private:
  const Plan& plan(size_t index);
  const Plan& smallest_within(double cycles);

  std::shared_ptr<const Graph> graph_;
  std::vector<Layout> layouts_;  // fastest first
  std::map<size_t, Plan> plans_;
};

}  // namespace weir

// How a scan, a branch or a call runs. It is one stage. Its subgraphs are planned as any graph is, with
// its operands and results as their caller's arrays and its scratch as their workspace.
//
// What a scan carries becomes its body's state, which lies in the scan's results.
#pragma once

#include "weir/plan/plan.h"

namespace weir {

struct RoutinePlan {
  std::vector<Plan> subgraphs;  // in the order of `subgraphs_of`
  Bytes scratch = 0;
  double cycles = 0;
  int64_t recomputed_macs = 0;
};

// Of a scan or a branch whose subgraphs have these plans.
RoutinePlan routine_plan_of(const Routine& routine, std::vector<Plan> subgraphs);

// Each is smaller and slower than the one before. Without `cascade` there is just one, which runs part by part.
std::vector<std::shared_ptr<const RoutinePlan>> plan_routine(const Routine& routine, const Target& target,
                                                             bool cascade);

}  // namespace weir

// Cascades on a CPU: loops that roll over rows, at several heights, with rings and with scattered rows.
#pragma once

#include "weir/plan/candidates.h"

namespace weir {

void offer_rolling_loops(const SearchSpace& space, CostModel& costs, const Offer& offer);

// Why the cascade cannot run, once its periods and lags are set. Null if it can.
const char* obstacle_to(const Graph& graph, const Cascade& cascade);

// Null if the part has no rows to go by.
std::shared_ptr<const Stage> rolling_stage(const Graph& graph, const Part& part, Io io);

}  // namespace weir

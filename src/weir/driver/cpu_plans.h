// The plans that a model can have on a CPU, and the choice among them.
#pragma once

#include "weir/driver/compile.h"
#include "weir/plan/front.h"

namespace weir {

// The graph is as `load_model` gives it. With threads, these are the ways to share the plan that the options choose
// for one.
Front plans_for(const Graph& graph, const Options& options);

// Throws an Error with the smallest size that fits, if the budget does not.
const Plan& choose_plan(Front& front, const Options& options);

}  // namespace weir

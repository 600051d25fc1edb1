// The plans that a model can have, and the choice among them.
#pragma once

#include "weir/driver/compile.h"
#include "weir/plan/front.h"

namespace weir {

// With cascades, unless the options forbid them.
std::vector<Draft> drafts_of(const Form& form, const Options& options);

// The graph is as `load_model` gives it. With threads, these are the ways to share the plan that the options choose
// for one. With --schedule or --tuning, there is only the file's.
Front plans_for(const Graph& graph, const Options& options);

// Throws an Error with the smallest size that fits, if the budget does not.
const Plan& choose_plan(const Graph& graph, Front& front, const Options& options);

// The model's own multiply-adds. A CPU's forms may do fewer, and a GPU's are the first to be rewritten.
inline int64_t model_macs(const Graph& graph, const Plan& plan, const Target& target) {
  return macs_of(target.gpu ? plan.graph() : graph);
}

// Whether --ram allows this plan.
bool is_within_budget(const Plan& plan, Front& front, const Options& options);

}  // namespace weir

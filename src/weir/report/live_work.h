// A plan is priced at the bounds of its dimensions. At smaller values, each part does only the share of its work that
// is live: of its output, and of the terms that its reduction does not mask. A size from data counts at its bound.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/driver/dim_values.h"
#include "weir/plan/plan.h"

namespace weir {

// Adds the dimensions to the plan's report, and scales its cycles and multiply-adds, but not those of its front. A
// GPU's launches cover the bounds in every run, so its figures stay.
void scale_to_live_work(nlohmann::ordered_json& report, const Graph& model, const Plan& plan, const DimValues& dims);

}  // namespace weir

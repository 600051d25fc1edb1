// What `weir plan` says of a GPU's cascades: each launch with its tiles.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "weir/plan/plan.h"

namespace weir {

nlohmann::ordered_json launches_report(const Plan& plan);

}  // namespace weir

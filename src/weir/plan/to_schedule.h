#pragma once

#include "weir/plan/draft.h"
#include "weir/schedule/schedule.h"

namespace weir {

// The choices that made the draft. `from_schedule` makes the same cascades of them.
Schedule to_schedule(const Draft& draft, const Target& target);

// In the order of gpu::Copies.
constexpr std::array<std::string_view, 3> kCopiesWords{"none", "inputs", "all"};

}  // namespace weir

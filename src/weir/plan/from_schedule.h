// The cascades that a written schedule asks for. They are priced, placed, lowered and audited as the search's are.
#pragma once

#include "weir/plan/task_prices.h"
#include "weir/schedule/schedule.h"

namespace weir {

// There are two drafts where copying weights out of a slow memory would pay, and otherwise one. Throws an Error that
// starts with the place in the text, if the graph cannot run so on the target.
std::vector<Draft> from_schedule(const Form& form, const Schedule& schedule, const Target& target, Io io,
                                 const Threading& threading);

}  // namespace weir

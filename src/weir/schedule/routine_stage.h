// A scan goes step by step, so it can be a stage: where a sequence's rows are its slices, step y reads only row y, and
// likewise it writes row y of one stack. That stack is the stage's output. Without one, the stage accumulates.
//
// Its other results are whole from its first step on, and nothing in its cascade may read them.
#pragma once

#include "weir/schedule/stage.h"

namespace weir {

bool rows_are_slices(const Tensor& tensor, int64_t steps);

Stage whole_routine_stage(const Graph& graph, const Part& part);

// Nothing for a branch or a call, or a scan without such a sequence or stack.
std::optional<Stage> striped_routine_stage(const Graph& graph, const Part& part);

}  // namespace weir

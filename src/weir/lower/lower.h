// From a plan to a module: a kernel for each different stage, and an entry with one loop for each cascade.
//
// With separate arrays, the entry takes input0, ..., output0, ... and allocates the plan's bytes. With shared ones it
// takes only the workspace, in which the plan says where they are. With streamed inputs it takes the outputs, and
// calls the external `reader`. The bytes of any state come after the arrays.
#pragma once

#include "weir/passes/library.h"
#include "weir/plan/plan.h"

namespace weir {

// If the target has several banks for tensors, the entry takes a workspace in each of the others, after any arrays.
// `banks` is told where the plan wants the weights, which is no part of what the module means.
Module lower(const Plan& plan, const Target& target, BanksOfWeights* banks = nullptr);

}  // namespace weir

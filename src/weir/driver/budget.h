// The error for a budget that no plan fits: what is needed, what takes it, and what would lower it.
//
//   it does not fit in 8.0 KiB of RAM; the smallest plan needs 34.1 KiB (--ram 34906)
//     its peak holds:
//       27.0 KiB  input "image", in the caller's array
//        1.6 KiB  3 of 24 rows of conv_4, in stripes of columns
//     with --io shared it needs 27.4 KiB (--ram 28032)
#pragma once

#include "weir/driver/compile.h"
#include "weir/plan/plan.h"

namespace weir {

// Plans the model again under each option that might help, so that the advice has real figures.
[[noreturn]] void fail_budget(Bytes budget, const Graph& graph, const Plan& smallest, const Options& options);

// For a module, which has no plan to explain.
[[noreturn]] void fail_budget(Bytes budget, Bytes needed);

}  // namespace weir

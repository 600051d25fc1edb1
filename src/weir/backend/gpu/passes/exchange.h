// The part of `partition` that reduces across threads. A step of a `for reduce`,
//
//   m[i] = max(m[i], x[i, j])
//
// goes to a partial result in the thread's registers. Partners then combine theirs until each has the whole, and that
// is combined with m[i] once.
#pragma once

#include "weir/backend/gpu/layout/choice.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/passes/names.h"

namespace weir::gpu {

struct Partial {
  Buffer buffer;
  Op combine = Op::add;
};

struct Reductions {
  std::vector<Partial> partials;
  Block finish;  // for each of the results, in terms of the nest's parallel axes
};

// Changes the nest's body to use the partial results, at `slot` of `slots`. Throws Error for a store of another form.
Reductions split_reductions(ParallelNest& nest, const Expr& slot, int64_t slots, FreshNames& names,
                            const Target& target);

Block start_reductions(const std::vector<Partial>& partials, FreshNames& names);

// `threads` are those that take part. The workgroup memory that it needs is added to `buffers`. `repeats` says
// whether the nest is in a loop.
Block combine_partials(const std::vector<Partial>& partials, const Exchange& exchange, const Axis& threads,
                       FreshNames& names, std::vector<Buffer>& buffers, bool repeats);

}  // namespace weir::gpu

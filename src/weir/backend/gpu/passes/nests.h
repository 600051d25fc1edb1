// A kernel that is not yet partitioned, as the passes see it: nests, with statements around them that every thread
// runs alike.
//
//   for k in 0..4 {                                             uniform
//     let shift = k * 64                                        uniform
//     for parallel i in 0..8 { for reduce j in 0..64 { ... } }  a nest with two axes
//     total[] = 0.0                                             a nest with none, which one thread runs
//   }
#pragma once

#include <set>

#include "weir/ir/module.h"

namespace weir::gpu {

// Its loops run from 0 to a constant. A loop that did not has its offset and its guard in the body.
struct ParallelNest {
  std::vector<Axis> axes;
  size_t parallel = 0;  // The other axes, which come last, reduce.
  Block body;
  bool repeats = false;  // whether a loop stands around it
};

// The most steps that the loop can take, if that is known.
std::optional<int64_t> most_steps(const For& loop, const Ranges& ranges);

// Whether the statement is a nest, and not one of those around the nests.
bool is_nest(const Stmt& stmt);
ParallelNest nest_of(const Stmt& stmt, Ranges ranges);

// Goes through the workgroup's statements in order. `on_nest` may replace its statement.
void for_each_nest(Function& kernel, const std::function<void(Stmt&, ParallelNest)>& on_nest,
                   const std::function<void(const Stmt&)>& on_uniform = {});

// Takes away the allocations that hold the whole block, and returns their buffers, the outermost first.
std::vector<Buffer> peel_allocations(Block& block);
Block allocating(const std::vector<Buffer>& buffers, Block body);

// Moves every allocation outside the nests to the top of the workgroup's statements, at its largest.
void hoist_allocations(const Module& module, Function& kernel);

// The kernels that are still written for a whole workgroup. An Error from `change` gains the kernel's name.
void for_each_unpartitioned(Module& module, const std::function<void(Function&)>& change);

}  // namespace weir::gpu

// The part of `partition` that orders Hopper's asynchronous products among the statements around them. In a pipelined
// loop that does nothing else, a product runs on while the threads wait for the next step's tiles and start it:
//
//   for s in 0..n {                            for s in 0..n {
//     wait for step s   barrier                  wait for step s   barrier
//     copy step s + 2                  ->        warpgroup_mma(...)   warpgroup_await_earlier(sums)   barrier
//     warpgroup_mma(...)                         copy step s + 2
//     warpgroup_await(sums)                    }
//   }                                          warpgroup_await(sums)
//
// The copies overwrite the stage of step s - 1, and the new barrier says that all warpgroups have finished that one.
#pragma once

#include "weir/backend/gpu/passes/tensor_cores.h"

namespace weir::gpu {

// By the statement that each has become.
using PlacedProducts = std::map<const Stmt*, ProductWork>;

void overlap_products(Block& block, const PlacedProducts& products);

// Gives the tiles that `warpgroup_mma` reads the layout that their descriptors state, and the fences that they need.
void prepare_for_warpgroups(Function& kernel);

}  // namespace weir::gpu

// Software pipelining. In a loop with `stages`, the copies from global to workgroup memory start that many steps less
// one ahead, each into its own stage of the tile:
//
//                                       for s in 0..2 { copy step s to a[s], asynchronously   commit_copies() }
//   for s in 0..n stages 3 {            for s in 0..n {
//     copy x[0, s * 32] to a     ->       await_copies(1)   barrier
//     dot a, b into sums                  if s + 2 < n { copy step s + 2 to a[(s + 2) % 3] }   commit_copies()
//   }                                     dot a[s % 3], b into sums }
//
// The one barrier says both that step s has arrived and that all threads are done with the stage that is filled next.
// A copy that cannot be asynchronous stays as it is, and a loop gets fewer stages if they do not fit.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// It runs after `promote` and before `barriers`.
Module prefetch(Module module, const Target& target);

}  // namespace weir

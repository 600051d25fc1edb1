// Turns a kernel from what a workgroup does into what each of its threads does. Each nest gets a fragment
// (inference.h), and its variables come from the fragment's inverse:
//
//                                           for threads t in 0..256 {
//   for parallel i in 0..1000 {               if t < 250 {
//     y[i] = x[i] * 2.0              ->         for unrolled s in 0..4 { y[t * 4 + s] = x[t * 4 + s] * 2.0 }
//   }                                       } }
//
// A private buffer shrinks to one thread's slots. A `for reduce` that is spread over threads ends in shuffles, and in a
// trip through workgroup memory where warps must meet. A product goes to the tensor cores (tensor_cores.h).
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// It runs after `promote` and `barriers`. Throws Error if a private buffer's elements cannot stay with their threads.
Module partition(Module module, const Target& target);

}  // namespace weir

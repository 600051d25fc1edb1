// Puts a barrier between two nests where one writes a buffer that the other touches, each as late as it can stand, so
// that it serves as many pairs as it can. In straight code those are the fewest, for a pass that goes by whole
// buffers. Statements outside any parallel loop are all one thread's, and need none between them.
//
//   for parallel ... { a[i] = x[i] }
//   for parallel ... { b[i] = x[i] }
//   barrier                                       one, for both a and b
//   for parallel ... { y[i] = a[j] + b[j] }
//
// In a loop, the end of one step meets the start of the next. What only the first step needs stands before the loop.
// It runs after `promote` and before `partition`, while a nest is still one statement, and leaves alone a kernel
// that has its threads. Asynchronous copies come with their own waits and barriers, so it does not count them.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module barriers(Module module, const Target& target);

namespace gpu {
void place_barriers(const Module& module, Function& kernel);
}

}  // namespace weir

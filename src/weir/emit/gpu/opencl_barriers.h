// On a CPU, an OpenCL compiler cuts a kernel at its barriers, and loops over the threads in each piece. PoCL 3.1 does
// that wrongly where a branch that all threads take alike follows one that they do not, with no barrier between. Of
// this kernel, for 8 threads, it drops the store to y:
//
//   for (int s = 0; s < 2; ++s) { barrier(...); if (thread < 6) sum += w[s * 8 + thread]; }
//   if (thread < 6) y[thread] = sum;
//
// So barriers are written in the one form that leaves nothing to work out. A loop that has one ends each step with one,
// and none stands in a branch, whose statements are guarded instead:
//
//   for s { barrier  A }         ->   barrier  for s { A  barrier }
//   if c { A  barrier  B }       ->   let taken = c  if taken { A }  barrier  if taken { B }
#pragma once

#include "weir/ir/module.h"

namespace weir {

Function with_plain_barriers(Function kernel);

}  // namespace weir

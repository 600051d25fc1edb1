// Joins a thread's accesses to neighbouring elements into aligned vectors, and loads each element once. It works on
// the straight code that `unroll` leaves:
//
//   y[t * 2] = x[t * 2] + x[t * 2 + 1]                 let x_1 = x[t * 2 : 2]
//   y[t * 2 + 1] = x[t * 2 + 1]               ->       let y_1 = lane(x_1, 0) + lane(x_1, 1)
//                                                      y[t * 2 : 2] = vector(y_1, lane(x_1, 1))
//
// A load keeps its guard, and branches with the same condition are joined first.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module coalesce(Module module, const Target& target);

}  // namespace weir

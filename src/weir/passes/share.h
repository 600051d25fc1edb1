// Computes once what a statement would compute several times:
//
//   y[i] = select(x[i] < 0.0, x[i] * 0.1, x[i])    ->    let t = x[i]
//                                                        y[i] = select(t < 0.0, t * 0.1, t)
//
// What is evaluated only behind a guard stays there if it could trap. Sums of indices stay too: a C compiler shares
// them anyway, and a reader wants to see them.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module share(Module module, const Target& target);

}  // namespace weir

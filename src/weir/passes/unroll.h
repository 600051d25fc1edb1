// Replaces each `for unrolled` with a copy of its body for each step:
//
//   for unrolled k in 0..2 { let a = x[k]  y[k] = a }    ->    let a = x[0]  y[0] = a  let a_1 = x[1]  y[1] = a_1
//
// An inner loop's bounds may depend on an outer unrolled loop's variable.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// Throws Error if the bounds are not constant, or if there would be over a million copies.
Module unroll(Module module, const Target& target);

}  // namespace weir

// A reduction over an open axis masks its dead terms. Here the mask is read back, as the end of a loop:
//
//   sum over r < 512 of select(r < n, a[r], 0) * select(r < n, b[r], 0)   is   sum over r < n of a[r] * b[r]
#pragma once

#include "weir/ir/axis.h"

namespace weir {

struct Mask {
  Expr end;    // From here on, the terms change nothing. It may lie outside the axis.
  Expr guard;  // in the term, which holds just before the end
  Expr term;   // without the guard
};

// Of one of the reduction's axes. The end depends on none of those, nor on the axes of the output.
std::optional<Mask> mask_along(const Reduction& reduction, const Axis& axis, const std::vector<Axis>& outputs);

}  // namespace weir

// A reduction over an open axis masks its dead terms. Here the mask is read back, as the end of a loop:
//
//   sum over r < 512 of select(r < n, a[r], 0) * select(r < n, b[r], 0)   is   sum over r < n of a[r] * b[r]
//
// A mask may also compare the position with data, such as a sequence's length or the last key that a query sees
// (rewrite/mask_ends.h). That end may differ from one output to the next. Such a mask on one factor of a product hides
// the other too, even if that is NaN.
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

// Of a reduction over one axis: all of its masks that read data, as one. The end lies within the axis.
struct DataMask {
  Expr end;
  Expr term;  // before the end
};
std::optional<DataMask> data_mask_of(const Reduction& reduction);

// A formula that is a constant along an axis, from an end that data gives. The end lies within the axis.
struct Tail {
  Expr end;
  Expr before;
  Expr fill;
};
std::optional<Tail> tail_along(const Expr& formula, const Axis& axis);

// Whether a simplified term changes nothing, as the identity or a product with a zero does.
bool adds_nothing(Op combine, const Expr& term);

}  // namespace weir

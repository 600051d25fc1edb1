// Padding, here of 1 2 3 by two elements on each side:
//
//   constant  0 0 1 2 3 0 0     reflect    3 2 1 2 3 2 1     wrap  2 3 1 2 3 1 2
//   edge      1 1 1 2 3 3 3     symmetric  2 1 1 2 3 3 2
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

enum class Border { constant, edge, reflect, symmetric, wrap };

struct Pad {
  Extents before;  // For each axis. A negative amount crops, before anything is added.
  Extents after;
  Border border = Border::constant;
  std::optional<Tensor> fill;  // One element. Without it: 0, or the zero point.
};

Tensor pad(Builder& b, const Tensor& x, const Pad& amounts);

// The position inside an axis that supplies one in its border, unless that is constant. The formula is shorter if
// positions are not `far`: less than the extent away from the axis.
Expr fold_inside(const Expr& position, const Extent& extent, Border border, bool far);

}  // namespace weir::ops

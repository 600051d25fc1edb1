// What the operators that are calls have in common. Each works along one axis, and its lines are independent.
#pragma once

#include "weir/graph/builder.h"
#include "weir/ir/function_builder.h"

namespace weir::ops {

// A tensor as three axes: those before one axis, that axis, and those after it.
struct Lines {
  Extent outer = 1;
  Extent length = 1;
  Extent inner = 1;
};

Lines lines_along(const Extents& shape, size_t axis);

Extents with_extent(Extents shape, size_t axis, const Extent& extent);

// The corner of x that has these extents, which are no more than its own. It cuts a result that has room for the most
// that there can be to what a run has found.
Tensor leading(Builder& b, const Tensor& x, const Extents& extents);

// Parallel loops around the statements for one line, whose elements are at [a, 0, c], [a, 1, c] and so on.
void for_each_line(FunctionBuilder& f, const Lines& lines,
                   const std::function<void(const Expr& a, const Expr& c)>& line);

}  // namespace weir::ops

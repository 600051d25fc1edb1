// What the operators that are calls have in common. Each works along one axis, and its lines are independent.
#pragma once

#include "weir/graph/builder.h"
#include "weir/ir/function_builder.h"

namespace weir::ops {

// A tensor as three axes: those before one axis, that axis, and those after it.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

Lines lines_along(const Shape& shape, size_t axis);

Shape with_extent(Shape shape, size_t axis, int64_t extent);

// Parallel loops around the statements for one line, whose elements are at [a, 0, c], [a, 1, c] and so on.
void for_each_line(FunctionBuilder& f, const Lines& lines,
                   const std::function<void(const Expr& a, const Expr& c)>& line);

}  // namespace weir::ops

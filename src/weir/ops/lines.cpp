#include "weir/ops/lines.h"

namespace weir::ops {

Lines lines_along(const Shape& shape, size_t axis) {
  const auto along = shape.begin() + static_cast<ptrdiff_t>(axis);
  return {element_count({shape.begin(), along}), *along, element_count({along + 1, shape.end()})};
}

Shape with_extent(Shape shape, size_t axis, int64_t extent) {
  shape[axis] = extent;
  return shape;
}

void for_each_line(FunctionBuilder& f, const Lines& lines,
                   const std::function<void(const Expr& a, const Expr& c)>& line) {
  f.parallel("a", lines.outer,
             [&](const Expr& a) { f.parallel("c", lines.inner, [&](const Expr& c) { line(a, c); }); });
}

}  // namespace weir::ops

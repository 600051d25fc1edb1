#include "weir/ops/lines.h"

#include "weir/ops/rearrange.h"

namespace weir::ops {

Lines lines_along(const Extents& shape, size_t axis) {
  const auto along = shape.begin() + static_cast<ptrdiff_t>(axis);
  return {Extents(shape.begin(), along).product(), *along, Extents(along + 1, shape.end()).product()};
}

Extents with_extent(Extents shape, size_t axis, const Extent& extent) {
  shape[axis] = extent;
  return shape;
}

Tensor leading(Builder& b, const Tensor& x, const Extents& extents) {
  return x.extents == extents ? x : rearrange(b, x, extents, std::identity());
}

void for_each_line(FunctionBuilder& f, const Lines& lines,
                   const std::function<void(const Expr& a, const Expr& c)>& line) {
  f.parallel("a", lines.outer,
             [&](const Expr& a) { f.parallel("c", lines.inner, [&](const Expr& c) { line(a, c); }); });
}

}  // namespace weir::ops

#include "weir/ops/elementwise.h"

#include "weir/ops/checks.h"
#include "weir/support/error.h"

namespace weir::ops {

Extents broadcast_shapes(Builder& b, const Extents& x, const Extents& y) {
  Extents result = x.size() < y.size() ? y : x;
  const Extents& other = x.size() < y.size() ? x : y;
  for (size_t axis = 0; axis < other.size(); ++axis) {
    Extent& extent = result[result.size() - other.size() + axis];
    if (extent == 1) extent = other[axis];
    if (other[axis] == 1 || other[axis] == extent) continue;
    if (extent.is_fixed() && other[axis].is_fixed()) fail("the shapes {} and {} do not broadcast", x.text(), y.text());
    const std::string what = fmt::format("the shapes {} and {} must match", x.text(), y.text());
    const auto [lesser, greater] =
        extent.bound() < other[axis].bound() ? std::pair(extent, other[axis]) : std::pair(other[axis], extent);
    // A slice such as x[-1:] has one element, unless the axis is empty.
    const bool spreads = lesser.bound() == 1 && greater.bound() > 1;
    if (spreads) b.require(equal(lesser, 1) | equal(greater, 0), what);
    extent = spreads ? greater : b.agree(extent, other[axis], what);
  }
  return result;
}

void require_broadcasts_to(Builder& b, const Tensor& x, const Extents& shape) {
  if (broadcast_shapes(b, x.extents, shape).bounds() != shape.bounds()) {
    fail("the shape {} does not broadcast to {}", x.extents.text(), shape.text());
  }
}

Index broadcast_index(const Extents& shape, const Index& i) {
  Index index(i.end() - std::ssize(shape), i.end());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].bound() == 1) index[axis] = 0;
  }
  return index;
}

Expr read_broadcast(const Tensor& x, const Index& i) {
  return element_count(x.extents.bounds()) == 1 && x.extents.is_fixed() ? only_element(x)
                                                                        : x(broadcast_index(x.extents, i));
}

Expr only_element(const Tensor& x) {
  if (x.extents.product() != 1) fail("expected one value, but the shape is {}", x.extents.text());
  return x.data ? constant(x.type, x.data->at(0)) : x(Index(x.rank()));
}

Tensor filled(Builder& b, const Extents& shape, const Expr& value) {
  return b.map(shape, [&](const Index&) { return value; });
}

Tensor unary(Builder& b, const Tensor& x, const Unary& formula) {
  return b.map(x.extents, [&](const Index& i) { return formula(x(i)); });
}

Tensor binary(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula) {
  require_same_type(x, y);
  return b.map(broadcast_shapes(b, x.extents, y.extents),
               [&](const Index& i) { return formula(read_broadcast(x, i), read_broadcast(y, i)); });
}

Tensor where(Builder& b, const Tensor& condition, const Tensor& x, const Tensor& y) {
  require_type(condition, Scalar::boolean, "the condition");
  require_same_type(x, y);
  return b.map(broadcast_shapes(b, condition.extents, broadcast_shapes(b, x.extents, y.extents)), [&](const Index& i) {
    return select(read_broadcast(condition, i), read_broadcast(x, i), read_broadcast(y, i));
  });
}

Tensor cast_to(Builder& b, const Tensor& x, Scalar type) {
  return x.type == type ? x : unary(b, x, [&](const Expr& value) { return cast(type, value); });
}

Tensor widened(Builder& b, const Tensor& x) { return is_half(x.type) ? cast_to(b, x, Scalar::f32) : x; }

}  // namespace weir::ops

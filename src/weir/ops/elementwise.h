// Applies a formula to each element. Operands broadcast as in NumPy: shapes align at their ends, and 1 stretches.
// An open extent does not stretch, even in a run in which it is 1.
#pragma once

#include <functional>

#include "weir/graph/builder.h"

namespace weir::ops {

Extents broadcast_shapes(Builder& b, const Extents& x, const Extents& y);
// As with `require_shape`, x must not have lower bounds.
void require_broadcasts_to(Builder& b, const Tensor& x, const Extents& shape);

// The index in `shape` that lands on `i` when it is broadcast.
Index broadcast_index(const Extents& shape, const Index& i);

// The element of `x` that lands on `i`. A constant with one element becomes a literal.
Expr read_broadcast(const Tensor& x, const Index& i);

// The element of a tensor that has just one.
Expr only_element(const Tensor& x);

using Unary = std::function<Expr(const Expr&)>;
using Binary = std::function<Expr(const Expr&, const Expr&)>;

Tensor filled(Builder& b, const Extents& shape, const Expr& value);

Tensor unary(Builder& b, const Tensor& x, const Unary& formula);

// The operands have one type.
Tensor binary(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula);

Tensor where(Builder& b, const Tensor& condition, const Tensor& x, const Tensor& y);
Tensor cast_to(Builder& b, const Tensor& x, Scalar type);

// Floats of 16 bits are only stored. `widened` makes them float32, and leaves other types alone.
Tensor widened(Builder& b, const Tensor& x);

}  // namespace weir::ops

// Values that are stored in few bits, and widened for arithmetic:
//
//   select(i < 8, cast<f32>(h[i]), 0.0)   widens   select(i < 8, h[i], f16(0.0))
#pragma once

#include <optional>

#include "weir/ir/expr.h"

namespace weir {

// What `e` widens exactly, if it is a half or a byte that has been cast for arithmetic.
std::optional<Expr> narrow_source(const Expr& e);

// Likewise, but only a half.
std::optional<Expr> half_source(const Expr& e);

// Likewise, but only of this type. A literal has one if the type holds its value.
std::optional<Expr> narrowed_to(Scalar type, const Expr& e);

}  // namespace weir

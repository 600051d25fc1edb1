// A smaller expression with the same value wherever the variables are in their ranges. Indices come out in one
// normal form, so equal sums compare equal:
//
//   x in [0, 7]:   (8*y + x) / 8  ->  y        select(x < 8, a[x], 0)  ->  a[x]
//
// It takes for granted that arithmetic on indices does not wrap. Arithmetic on loaded data keeps its order, and
// floats keep their rounding.
#pragma once

#include "weir/ir/bounds.h"

namespace weir {

Expr simplify(const Expr& e, const Ranges& ranges = {});

// The conditions that `a & b & ...` joins, and back. No conditions make `true`.
std::vector<Expr> conjuncts(const Expr& condition);
Expr conjunction(const std::vector<Expr>& conditions);

}  // namespace weir

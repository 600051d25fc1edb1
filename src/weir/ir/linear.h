// An index as a sum: constant + c0 * atom0 + c1 * atom1 + ..., where an atom is anything that is not itself a sum.
#pragma once

#include <optional>
#include <vector>

#include "weir/ir/expr.h"

namespace weir {

struct Linear {
  struct Term {
    Expr atom;
    int64_t coefficient = 0;
  };
  std::vector<Term> terms;  // Different atoms, none with a coefficient of 0.
  int64_t constant = 0;

  void add(const Expr& e, int64_t factor = 1);
};

// Of a scalar i32 expression.
Linear linear(const Expr& e);

// The same sum gives the same expression, whatever the order of its terms: larger coefficients first.
Expr to_expr(Linear sum);

// How far `e` moves when `variable` grows by one, if that is the same everywhere.
std::optional<int64_t> stride_in(const Expr& e, const std::string& variable);

// Whether every atom is a variable.
bool is_affine(const Expr& e);

// The row-major position of `index` in `shape`.
Expr flatten(const Index& index, const Shape& shape);

// The index in `shape` at a row-major position.
Index unflatten(const Expr& position, const Shape& shape);

}  // namespace weir

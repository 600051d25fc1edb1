#include "weir/graph/sums.h"

#include <cmath>

namespace weir {

Expr combined(Op combine, const Expr& so_far, const Expr& term) {
  const bool picks_floats = combine != Op::add && is_float(term.type().scalar);
  return picks_floats ? apply(combine, term, so_far) : apply(combine, so_far, term);
}

bool needs_carries(Op combine, Scalar type, int64_t steps, int64_t longest) {
  return combine == Op::add && is_float(type) && steps > longest;
}

Expr left_after_carry(const Expr& high, const Expr& low, const Expr& carried) {
  return select(is_finite(carried), low - (carried - high), 0);
}

Expr is_finite(const Expr& x) { return less(apply(Op::abs, {x}), HUGE_VAL); }

Expr shortcut_or_total(const Expr& shortcut) { return select(is_finite(shortcut), shortcut, total(shortcut.type())); }

std::optional<Expr> shortcut_in(const Expr& value) {
  for (const Expr& choice : find_all(value, Op::select)) {
    const Expr& shortcut = choice.arg(1);
    if (choice.type() != Scalar::f32 || choice.arg(2).op() != Op::total || choice != shortcut_or_total(shortcut))
      continue;
    if (find_all(replace(value, choice, shortcut), Op::total).empty()) return shortcut;
  }
  return std::nullopt;
}

}  // namespace weir

#include "weir/graph/sums.h"

#include <cmath>

namespace weir {

Expr combined(Op combine, const Expr& so_far, const Expr& term) {
  return needs_plain_sum(combine, term.type().scalar) ? apply(combine, term, so_far) : apply(combine, so_far, term);
}

bool needs_plain_sum(Op combine, Scalar type) { return combine != Op::add && is_float(type); }

Expr or_plain_sum(Op combine, const Expr& extreme, const Expr& sum) {
  return select(equal(extreme, identity_of(combine, extreme.type())), sum, extreme);
}

Expr merged(Op combine, const Expr& first, const Expr& second) {
  if (!needs_plain_sum(combine, first.type().scalar)) return apply(combine, first, second);
  const Expr extreme = combined(combine, combined(combine, identity_of(combine, first.type()), first), second);
  return or_plain_sum(combine, extreme, first + second);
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

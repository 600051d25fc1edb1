#include "weir/graph/masks.h"

#include <algorithm>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Where along the axis `position < limit` stops holding, if the limit reads data.
std::optional<Expr> end_from_data(const Expr& guard, const Axis& axis) {
  if (guard.op() != Op::less || guard.arg(0).type() != Scalar::i32) return std::nullopt;
  const Expr& position = guard.arg(0);
  const Expr& limit = guard.arg(1);
  if (position.reads_data() || stride_in(position, axis.name) != 1) return std::nullopt;
  if (!limit.reads_data() || uses(limit, axis.name) || !find_all(limit, Op::total).empty()) return std::nullopt;
  const Expr first = substitute(position, {{axis.name, 0}});
  return simplify(clamp(limit, first, first + axis.extent) - first);
}

// The conditions that are evaluated wherever the formula is. One inside a select might load from outside a tensor.
void add_outer_guards(const Expr& e, std::vector<Expr>& guards) {
  if (e.op() == Op::select) {
    for (const Expr& guard : conjuncts(e.arg(0))) guards.push_back(guard);
  } else {
    for (const Expr& arg : e.args()) add_outer_guards(arg, guards);
  }
}

Expr assuming(const Expr& formula, const Expr& guard, bool holds) {
  return simplify(replace(formula, guard, integer(Scalar::boolean, holds ? 1 : 0)));
}

}  // namespace

std::optional<Mask> mask_along(const Reduction& reduction, const Axis& axis, const std::vector<Axis>& outputs) {
  if (!reduction.term.uses_sizes()) return std::nullopt;
  const Ranges ranges = ranges_of(reduction.axes, ranges_of(outputs));
  for (const Expr& guard : find_all(reduction.term, Op::less)) {
    if (!guard.uses_sizes() || guard.reads_data() || guard.arg(0).type() != Scalar::i32) continue;
    const Expr excess = guard.arg(0) - guard.arg(1);
    const int64_t stride = stride_in(excess, axis.name).value_or(0);
    if (stride <= 0) continue;
    const Expr end = simplify(variable(axis.name) - excess / stride, ranges);
    if (std::ranges::any_of(ranges, [&](const auto& range) { return uses(end, range.first); })) continue;
    const auto where = [&](int holds) {
      return simplify(replace(reduction.term, guard, integer(Scalar::boolean, holds)), ranges);
    };
    if (where(0) == identity_of(reduction.combine, reduction.term.type())) return Mask{end, guard, where(1)};
  }
  return std::nullopt;
}

std::optional<DataMask> data_mask_of(const Reduction& reduction) {
  if (reduction.axes.size() != 1) return std::nullopt;
  std::vector<Expr> guards;
  add_outer_guards(reduction.term, guards);
  for (const Expr& guard : guards) {
    const std::optional<Expr> end = end_from_data(guard, reduction.axes[0]);
    if (!end || !adds_nothing(reduction.combine, assuming(reduction.term, guard, false))) continue;
    const Expr term = assuming(reduction.term, guard, true);
    const std::optional<DataMask> others = data_mask_of({reduction.combine, reduction.axes, term});
    return others ? DataMask{min(*end, others->end), others->term} : DataMask{*end, term};
  }
  return std::nullopt;
}

std::optional<Tail> tail_along(const Expr& formula, const Axis& axis) {
  if (formula.op() != Op::select || formula.arg(2).op() != Op::constant) return std::nullopt;
  for (const Expr& guard : conjuncts(formula.arg(0))) {
    if (const std::optional<Expr> end = end_from_data(guard, axis))
      return Tail{*end, assuming(formula, guard, true), formula.arg(2)};
  }
  return std::nullopt;
}

bool adds_nothing(Op combine, const Expr& term) {
  const Expr identity = identity_of(combine, term.type());
  return term == identity ||
         (combine == Op::add && term.op() == Op::mul && std::ranges::count(term.args(), identity) > 0);
}

}  // namespace weir

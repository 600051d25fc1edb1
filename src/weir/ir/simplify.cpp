#include "weir/ir/simplify.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "weir/ir/arithmetic.h"
#include "weir/ir/linear.h"

namespace weir {
namespace {

bool is_index(const Expr& e) { return e.type() == Scalar::i32 && !e.reads_data(); }
Expr truth(bool value) { return integer(Scalar::boolean, value ? 1 : 0); }

bool is_number(const Expr& e, int value) {
  return e.op() == Op::constant && e == integer(e.type(), value);  // By structure, so -0.0 is not 0.
}

// Sums

// sum = unit * whole + rest, where `whole` takes every term that `unit` divides.
struct Split {
  Linear whole;
  Linear rest;
};

Split split(const Linear& sum, int64_t unit) {
  Split parts;
  parts.whole.constant = floor_div(sum.constant, unit);
  parts.rest.constant = floor_mod(sum.constant, unit);
  for (const auto& [atom, coefficient] : sum.terms) {
    if (coefficient % unit == 0) {
      parts.whole.add(atom, coefficient / unit);
    } else {
      parts.rest.add(atom, coefficient);
    }
  }
  return parts;
}

struct Division {
  Expr quotient;
  Expr remainder;
};

Division divide(const Expr& numerator, int64_t divisor, const Ranges& ranges) {
  const Split parts = split(linear(numerator), divisor);
  const auto sum = [](const Expr& e) { return to_expr(linear(e)); };
  const Expr whole = to_expr(parts.whole);
  const Expr rest = to_expr(parts.rest);

  // The rest stays within one multiple: (8*y + x) / 8 is y.
  const Interval range = bounds(rest, ranges);
  const int64_t multiple = floor_div(range.min, divisor);
  if (multiple == floor_div(range.max, divisor)) return {sum(whole + multiple), sum(rest - Expr(multiple) * divisor)};

  // Small terms never carry: (4*y + x) / 8 is y / 2 if x < 4.
  for (const Linear::Term& term : parts.rest.terms) {
    const int64_t unit = std::gcd(term.coefficient, divisor);
    const Split finer = split(parts.rest, unit);
    const Expr small = to_expr(finer.rest);
    if (unit == 1 || !Interval{0, unit - 1}.contains(bounds(small, ranges))) continue;
    const Division coarse = divide(to_expr(finer.whole), divisor / unit, ranges);
    return {sum(whole + coarse.quotient), sum(coarse.remainder * unit + small)};
  }

  // One division of another: (x / 4) / 2 is x / 8, and (x % 8) % 4 is x % 4.
  const int64_t inner = rest.args().size() == 2 ? as_integer(rest.arg(1)).value_or(0) : 0;
  const bool twice = rest.op() == Op::div && inner > 0 && inner * divisor <= INT32_MAX;
  const bool coarser = rest.op() == Op::mod && inner > 0 && inner % divisor == 0;
  return {sum(whole + (twice ? divide(rest.arg(0), inner * divisor, ranges).quotient : rest / divisor)),
          coarser ? divide(rest.arg(0), divisor, ranges).remainder : rest % divisor};
}

// Undoes a split into digits: 4 * (x / 4) + x % 4 is x.
Linear rejoined(const Linear& sum, const Ranges& ranges) {
  for (const auto& [atom, coefficient] : sum.terms) {
    const int64_t divisor = atom.op() == Op::mod ? as_integer(atom.arg(1)).value_or(0) : 0;
    if (divisor <= 0) continue;
    Linear joined = sum;
    joined.add(atom, -coefficient);
    joined.add(atom.arg(0), coefficient);
    joined.add(divide(atom.arg(0), divisor, ranges).quotient * divisor, -coefficient);
    const auto divisions = [](const Linear& of) {
      const Expr e = to_expr(of);
      return find_all(e, Op::div).size() + find_all(e, Op::mod).size();
    };
    if (divisions(joined) + 1 < divisions(sum)) return rejoined(joined, ranges);
  }
  return sum;
}

// `difference < 0` as `terms < bound` or `bound <= terms`, with the smallest coefficients and a positive first one.
Expr negative(Linear difference, const Ranges& ranges) {
  const Interval range = bounds(to_expr(difference), ranges);
  if (range.max < 0 || range.min >= 0) return truth(range.max < 0);
  int64_t unit = 0;
  for (const Linear::Term& term : difference.terms) unit = std::gcd(unit, term.coefficient);
  const bool flip = std::ranges::all_of(difference.terms, [](const auto& term) { return term.coefficient < 0; });
  for (Linear::Term& term : difference.terms) term.coefficient /= flip ? -unit : unit;
  const int64_t offset = floor_div(std::exchange(difference.constant, 0), unit);
  return flip ? less_equal(offset + 1, to_expr(difference)) : less(to_expr(difference), -offset);
}

// Rules. Each takes a node whose operands are simplified already.

std::optional<Expr> folded(const Expr& e) {
  if (!is_arithmetic(e.op())) return std::nullopt;
  std::vector<Value> values;
  for (const Expr& arg : e.args()) {
    if (arg.op() != Op::constant) return std::nullopt;
    values.push_back(arg.value());
  }
  return constant(e.type(), compute(e.op(), e.type().scalar, e.arg(0).type().scalar, values));
}

// Numbers this large come from fixed-point arithmetic, not from indices, and moving them about could overflow.
bool is_modest(const Linear& sum) {
  const auto modest = [](int64_t number) { return std::abs(number) < (1 << 30); };
  return modest(sum.constant) && std::ranges::all_of(sum.terms, modest, &Linear::Term::coefficient);
}

std::optional<Expr> on_indices(const Expr& e, const Ranges& ranges) {
  if (e.args().empty() || !std::ranges::all_of(e.args(), is_index)) return std::nullopt;
  const Expr& a = e.args().front();
  const Expr& b = e.args().back();
  switch (e.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::negate: return to_expr(rejoined(linear(e), ranges));
    case Op::div:
    case Op::mod: {
      if (b.op() != Op::constant || b.value().integer <= 0) return std::nullopt;
      const Division division = divide(a, b.value().integer, ranges);
      return e.op() == Op::div ? division.quotient : division.remainder;
    }
    case Op::less:
    case Op::less_equal: {
      const Linear difference = linear(e.op() == Op::less ? a - b : a - b - 1);
      return is_modest(difference) ? std::optional(negative(difference, ranges)) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<Expr> by_bounds(const Expr& e, const Ranges& ranges) {
  if (is_float(e.type().scalar)) return std::nullopt;
  if (e.op() == Op::min || e.op() == Op::max) {
    const Interval a = bounds(e.arg(0), ranges);
    const Interval b = bounds(e.arg(1), ranges);
    if (a.max <= b.min || b.max <= a.min) return e.arg((a.max <= b.min) == (e.op() == Op::min) ? 0 : 1);
  }
  if (e.reads_data() && e.type().scalar != Scalar::boolean) return std::nullopt;
  const Interval range = bounds(e, ranges);
  return range.min == range.max ? std::optional(integer(e.type(), range.min)) : std::nullopt;
}

Expr without_neutral_operand(const Expr& e) {
  const bool real = is_float(e.type().scalar);
  const Expr& a = e.arg(0);
  const Expr& b = e.arg(1);
  switch (e.op()) {
    case Op::add:
    case Op::bit_or:
    case Op::bit_xor:
      if (!real && is_number(a, 0)) return b;
      return !real && is_number(b, 0) ? a : e;  // -0.0 + 0.0 is 0.0
    case Op::mul:
      if (is_number(a, 1)) return b;
      return is_number(b, 1) ? a : e;
    case Op::div:
    case Op::quotient: return is_number(b, 1) ? a : e;
    case Op::min:
    case Op::max: return a == b ? a : e;
    default: return is_number(b, 0) ? a : e;
  }
}

Expr of_select(const Expr& e) {
  const Expr& chosen = e.arg(1);
  if (chosen == e.arg(2)) return chosen;
  // Padding around padding is one guard. The inner condition is now always evaluated, so it must not load.
  if (chosen.op() == Op::select && chosen.arg(2) == e.arg(2) && chosen.arg(0).type() == Scalar::boolean &&
      e.arg(0).type() == Scalar::boolean && !chosen.arg(0).reads_data()) {
    return select(conjunction(conjuncts(e.arg(0) & chosen.arg(0))), chosen.arg(1), e.arg(2));
  }
  return e;
}

Expr of_conversion(const Expr& e) {
  const Expr& operand = e.arg(0);
  if (operand.type() == e.type()) return operand;
  if (operand.op() != Op::cast) return e;
  const Scalar source = operand.arg(0).type().scalar;
  const Scalar middle = operand.type().scalar;
  if (e.op() == Op::cast && is_half(source) && middle == Scalar::f32 && e.type().scalar == source)
    return operand.arg(0);
  if (is_float(e.type().scalar)) return e;
  const bool lossless =
      !is_float(source) && !is_float(middle) && lowest(middle) <= lowest(source) && highest(source) <= highest(middle);
  return lossless && e.op() == Op::cast ? cast(e.type().scalar, operand.arg(0)) : e;
}

// `2 <= y && y < 2` is false, and C compilers warn of it.
Expr of_conjunction(const std::vector<Expr>& conditions) {
  for (const Expr& lower : conditions) {
    for (const Expr& upper : conditions) {
      if (lower.op() != Op::less_equal || upper.op() != Op::less || lower.arg(1) != upper.arg(0)) continue;
      const std::optional<int64_t> begin = as_integer(lower.arg(0));
      const std::optional<int64_t> end = as_integer(upper.arg(1));
      if (begin && end && *begin >= *end) return truth(false);
    }
  }
  return conjunction(conditions);
}

Expr by_shape(const Expr& e) {
  switch (e.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::quotient:
    case Op::min:
    case Op::max:
    case Op::bit_or:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_round: return without_neutral_operand(e);
    case Op::bit_and: return e.type() == Scalar::boolean ? of_conjunction(conjuncts(e)) : e;
    case Op::logical_not: return e.arg(0).op() == Op::logical_not ? e.arg(0).arg(0) : e;
    case Op::select: return of_select(e);
    case Op::cast:
    case Op::saturate:
    case Op::bitcast: return of_conversion(e);
    case Op::broadcast: return broadcast(e.arg(0), e.type().lanes);
    case Op::lane: return e.arg(0).op() == Op::vector ? e.arg(0).arg(e.arg(1).value().integer) : e;
    default: return e;
  }
}

// The ranges where `condition` comes out as `holds`, as far as it compares variables with constants.
Ranges narrowed(Ranges ranges, const Expr& condition, bool holds) {
  const std::vector<Expr> parts = holds ? conjuncts(condition) : std::vector{condition};
  for (const Expr& part : parts) {
    if (part.op() != Op::less && part.op() != Op::less_equal) continue;
    const bool upper = part.op() == Op::less;
    const Expr& subject = part.arg(upper ? 0 : 1);
    const std::optional<int64_t> bound = as_integer(part.arg(upper ? 1 : 0));
    if (subject.op() != Op::variable || !is_index(subject) || !bound) continue;
    const Interval side = upper == holds ? Interval{INT32_MIN, *bound - 1} : Interval{*bound, INT32_MAX};
    ranges[subject.name()] = intersect(bounds(subject, ranges), side);
  }
  return ranges;
}

std::vector<Expr> simplified_args(const Expr& e, const Ranges& ranges) {
  std::vector<Expr> args;
  args.reserve(e.args().size());
  for (const Expr& arg : e.args()) args.push_back(simplify(arg, ranges));
  return args;
}

}  // namespace

Expr simplify(const Expr& e, const Ranges& ranges) {
  if (e.op() == Op::constant) return e;
  if (e.op() == Op::select) {
    const Expr condition = simplify(e.arg(0), ranges);
    if (const std::optional<int64_t> known = as_integer(condition)) return simplify(e.arg(*known != 0 ? 1 : 2), ranges);
    return of_select(with_args(e, {condition, simplify(e.arg(1), narrowed(ranges, condition, true)),
                                   simplify(e.arg(2), narrowed(ranges, condition, false))}));
  }
  const Expr node = with_args(e, simplified_args(e, ranges));
  if (std::optional<Expr> result = folded(node)) return *result;
  if (std::optional<Expr> result = by_bounds(node, ranges)) return *result;
  if (std::optional<Expr> result = on_indices(node, ranges)) return *result;
  return by_shape(node);
}

std::vector<Expr> conjuncts(const Expr& condition) {
  if (condition == truth(true)) return {};
  if (condition.op() != Op::bit_and) return {condition};
  std::vector<Expr> all = conjuncts(condition.arg(0));
  for (const Expr& more : conjuncts(condition.arg(1))) {
    if (std::ranges::find(all, more) == all.end()) all.push_back(more);
  }
  return all;
}

Expr conjunction(const std::vector<Expr>& conditions) {
  if (conditions.empty()) return truth(true);
  return std::accumulate(conditions.begin() + 1, conditions.end(), conditions.front(),
                         [](const Expr& a, const Expr& b) { return a & b; });
}

}  // namespace weir

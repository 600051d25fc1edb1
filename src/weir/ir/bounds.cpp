#include "weir/ir/bounds.h"

#include <bit>

#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Holds any sum or product of two i64.
__extension__ using Wide = __int128;

constexpr Interval kFalse{0, 0};
constexpr Interval kTrue{1, 1};

Interval span_of(Scalar type) { return {lowest(type), highest(type)}; }

Interval unless_wrapped(Scalar type, std::initializer_list<Wide> extremes) {
  const Wide low = std::min(extremes);
  const Wide high = std::max(extremes);
  if (low < lowest(type) || high > highest(type)) return span_of(type);
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Interval truth(bool always, bool never) { return {always ? 1 : 0, never ? 0 : 1}; }

Interval of_unary(Op op, Scalar type, Interval a) {
  const Interval span = span_of(type);
  switch (op) {
    case Op::cast: return unless_wrapped(type, {a.min, a.max});
    case Op::saturate: return {std::clamp(a.min, span.min, span.max), std::clamp(a.max, span.min, span.max)};
    case Op::broadcast: return a;
    case Op::negate: return unless_wrapped(type, {-Wide{a.min}, -Wide{a.max}});
    case Op::abs: return a.min >= 0 ? a : unless_wrapped(type, {0, -Wide{a.min}, std::max<Wide>(a.max, 0)});
    case Op::logical_not: return {1 - a.max, 1 - a.min};
    case Op::leading_zeros: return {0, 32};
    default: return span;
  }
}

Interval of_xor(Scalar type, Interval a, Interval b) {
  if (a.min < 0 || b.min < 0) return span_of(type);
  if (a.min == a.max && b.min == b.max) return {a.min ^ b.min, a.min ^ b.min};
  return {0, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(a.max | b.max) + 1) - 1)};
}

Interval of_binary(Op op, Scalar type, Interval a, Interval b) {
  const auto corners = [&](auto f) {
    return unless_wrapped(type, {f(a.min, b.min), f(a.min, b.max), f(a.max, b.min), f(a.max, b.max)});
  };
  const bool same = a == b && a.min == a.max;
  const bool apart = intersect(a, b).empty();
  const bool shifts = Interval{0, size_of(type) * 8 - 1}.contains(b);
  switch (op) {
    case Op::add: return corners([](Wide x, Wide y) { return x + y; });
    case Op::sub: return corners([](Wide x, Wide y) { return x - y; });
    case Op::mul: return corners([](Wide x, Wide y) { return x * y; });
    case Op::div: return b.min > 0 ? corners(floor_div) : span_of(type);
    case Op::quotient: return b.min > 0 ? corners([](int64_t x, int64_t y) { return x / y; }) : span_of(type);
    case Op::mod:
      if (b.min <= 0) return span_of(type);
      if (b.min != b.max || floor_div(a.min, b.min) != floor_div(a.max, b.min)) return {0, b.max - 1};
      return {floor_mod(a.min, b.min), floor_mod(a.max, b.min)};
    case Op::min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case Op::max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case Op::shift_left: return shifts ? corners([](Wide x, int64_t y) { return x * (Wide{1} << y); }) : span_of(type);
    case Op::shift_right: return shifts ? corners([](int64_t x, int64_t y) { return x >> y; }) : span_of(type);
    case Op::mul_high: return corners([](Wide x, Wide y) { return (x * y + (1 << 30)) >> 31; });
    case Op::shift_round:
      if (!shifts) return span_of(type);
      return {std::min<int64_t>(a.min >> b.min, 0), a.max > 0 ? std::min(a.max, (a.max >> b.min) + 1) : 0};
    case Op::bit_and:
      if (type == Scalar::boolean) return {a.min & b.min, a.max & b.max};
      return b.min >= 0 ? Interval{0, b.max} : span_of(type);
    case Op::bit_or: return type == Scalar::boolean ? Interval{a.min | b.min, a.max | b.max} : span_of(type);
    case Op::bit_xor: return of_xor(type, a, b);
    case Op::equal: return truth(same, apart);
    case Op::not_equal: return truth(apart, same);
    case Op::less: return truth(a.max < b.min, a.min >= b.max);
    case Op::less_equal: return truth(a.max <= b.min, a.min > b.max);
    default: return span_of(type);
  }
}

struct Ends {
  Expr low;
  Expr high;
};

Ends ends_in(const Expr& e, const std::string& kept, const Ranges& ranges) {
  const auto ends = [&](size_t i) { return ends_in(e.arg(i), kept, ranges); };
  if (uses(e, kept) && !e.reads_data()) {
    if (find_all(e, Op::variable).size() == 1) return {e, e};
    const int64_t factor = as_integer(e.args().back()).value_or(0);
    switch (e.op()) {
      case Op::add:
      case Op::min:
      case Op::max: {
        const Ends a = ends(0);
        const Ends b = ends(1);
        return {apply(e.op(), a.low, b.low), apply(e.op(), a.high, b.high)};
      }
      case Op::sub: {
        const Ends a = ends(0);
        const Ends b = ends(1);
        return {a.low - b.high, a.high - b.low};
      }
      case Op::mul:
      case Op::div:
        if (factor <= 0) break;
        return {apply(e.op(), ends(0).low, factor), apply(e.op(), ends(0).high, factor)};
      case Op::select: return {min(ends(1).low, ends(2).low), max(ends(1).high, ends(2).high)};
      default: break;
    }
  }
  const Interval anywhere = bounds(e, ranges);
  return {anywhere.min, anywhere.max};
}

}  // namespace

Interval bounds(const Expr& e, const Ranges& ranges) {
  const Scalar type = e.type().scalar;
  if (type == Scalar::u64) return span_of(Scalar::i64);  // An interval cannot hold its values, only its bits.
  if (const std::optional<int64_t> value = as_integer(e)) return {*value, *value};
  if (e.op() == Op::variable) {
    const auto found = ranges.find(e.name());
    if (found != ranges.end() && !found->second.empty()) return found->second;
    const int64_t words = ~e.value().integer;
    return is_size(e) ? Interval{static_cast<int32_t>(words), words >> 32} : span_of(type);
  }
  if (e.op() == Op::load || e.args().empty() || is_float(type)) return span_of(type);
  if (is_float(e.arg(0).type().scalar) || e.arg(0).type().scalar == Scalar::u64) return span_of(type);
  const Interval a = bounds(e.arg(0), ranges);
  if (e.op() == Op::select) {
    if (a == kTrue || a == kFalse) return bounds(e.arg(a == kTrue ? 1 : 2), ranges);
    return hull(bounds(e.arg(1), ranges), bounds(e.arg(2), ranges));
  }
  return e.args().size() == 1 ? of_unary(e.op(), type, a) : of_binary(e.op(), type, a, bounds(e.arg(1), ranges));
}

Expr lower_bound_in(const Expr& e, const std::string& kept, const Ranges& ranges) {
  const Expr low = ends_in(simplify(e, ranges), kept, ranges).low;
  // A term without bounds stands as an end of its type, and arithmetic on that would wrap.
  const auto is_extreme = [](const Expr& end) { return end == Expr(INT32_MIN) || end == Expr(INT32_MAX); };
  if (std::ranges::any_of(find_all(low, Op::constant), is_extreme)) return bounds(e, ranges).min;
  return simplify(low, ranges);
}

}  // namespace weir

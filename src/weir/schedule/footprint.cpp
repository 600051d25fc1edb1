#include "weir/schedule/footprint.h"

namespace weir {
namespace {

// A span this long says nothing, and arithmetic on its origin could wrap.
constexpr int64_t kBoundless = int64_t{1} << 30;

Span boundless_span() { return {{{}, -kBoundless}, 4 * kBoundless}; }

void add_scaled(Linear& sum, const Linear& more, int64_t factor) {
  for (const auto& [atom, coefficient] : more.terms) sum.add(atom, coefficient * factor);
  sum.constant += more.constant * factor;
}

Span divided_span(Span span, int64_t divisor) {
  const bool exact =
      std::ranges::all_of(span.origin.terms, [&](const auto& it) { return it.coefficient % divisor == 0; });
  if (!exact) return {linear(to_expr(span.origin) / divisor), ceil_div(span.extent - 1, divisor) + 1};
  const int64_t last = floor_div(span.origin.constant + span.extent - 1, divisor);
  for (Linear::Term& term : span.origin.terms) term.coefficient /= divisor;
  span.origin.constant = floor_div(span.origin.constant, divisor);
  span.extent = last - span.origin.constant + 1;
  return span;
}

Span span_of_atom(const Expr& atom, const Spans& variables, const Ranges& ranges) {
  if (const auto known = variables.find(atom.name()); atom.op() == Op::variable && known != variables.end()) {
    return known->second;
  }
  Span anywhere = fixed_span(bounds(atom, ranges));
  const Op op = atom.op();
  if (op != Op::div && op != Op::min && op != Op::max) return anywhere;
  const size_t side = op != Op::div && atom.arg(0).op() == Op::constant ? 1 : 0;
  const std::optional<int64_t> number = as_integer(atom.arg(1 - side));
  if (!number || (op == Op::div && *number <= 0)) return anywhere;
  Span span = span_of(atom.arg(side), variables, ranges);
  if (span.extent >= kBoundless) return anywhere;
  if (op == Op::div) return divided_span(std::move(span), *number);
  return span.extent < anywhere.extent ? Span{linear(apply(op, to_expr(span.origin), *number)), span.extent} : anywhere;
}

}  // namespace

Span fixed_span(Interval interval) {
  return interval.size() < kBoundless ? Span{{{}, interval.min}, std::max<int64_t>(interval.size(), 1)}
                                      : boundless_span();
}

Shape shape_of(const std::vector<Span>& box) {
  Shape shape(box.size());
  std::ranges::transform(box, shape.begin(), &Span::extent);
  return shape;
}

Span span_at(const std::string& variable) { return {linear(weir::variable(variable))}; }

Span span_of(const Expr& index, const Spans& variables, const Ranges& ranges) {
  const Linear sum = linear(index);
  Span result{{{}, sum.constant}};
  for (const auto& [atom, coefficient] : sum.terms) {
    const Span span = span_of_atom(atom, variables, ranges);
    if (span.extent >= kBoundless) return boundless_span();
    add_scaled(result.origin, span.origin, coefficient);
    result.origin.constant += std::min<int64_t>(coefficient, 0) * (span.extent - 1);
    result.extent += std::abs(coefficient) * (span.extent - 1);
    if (result.extent >= kBoundless) return boundless_span();
  }
  return result;
}

std::vector<Span> footprint_of(const Expr& load, const Spans& variables, const Ranges& ranges) {
  std::vector<Span> box;
  for (const Expr& index : load.args()) box.push_back(span_of(index, variables, ranges));
  return box;
}

Span hull(const Span& a, const Span& b, const Ranges& ranges) {
  if (std::max(a.extent, b.extent) >= kBoundless) return boundless_span();
  Linear gap = b.origin;
  add_scaled(gap, a.origin, -1);
  const Interval ahead = gap.terms.empty() ? Interval{gap.constant, gap.constant} : bounds(to_expr(gap), ranges);
  const Interval both = hull(Interval{0, a.extent - 1}, Interval{ahead.min, ahead.max + b.extent - 1});
  if (both.size() >= kBoundless) return boundless_span();
  Span result{a.origin, both.size()};
  result.origin.constant += both.min;
  return result;
}

}  // namespace weir

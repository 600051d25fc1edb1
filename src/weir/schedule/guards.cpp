#include "weir/schedule/guards.h"

#include <algorithm>

#include "weir/ir/extent.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

constexpr size_t kMostSegments = 12;

// The comparisons that are decided by a position on the axis and in the window.
std::vector<Expr> guards_on(const Axis& axis, const Expr& formula, const Ranges& window) {
  std::vector<Expr> guards = find_all(formula, Op::less);
  for (const Expr& guard : find_all(formula, Op::less_equal)) guards.push_back(guard);
  const auto known = [&](const Expr& used) {
    return is_size(used) || used.name() == axis.name || window.contains(used.name());
  };
  std::erase_if(guards, [&](const Expr& guard) {
    return guard.reads_data() || !uses(guard, axis.name) || !std::ranges::all_of(find_all(guard, Op::variable), known);
  });
  return guards;
}

// Takes out the terms that are formulas of sizes, and gives their sum.
Expr take_sizes(Linear& sum) {
  Linear sizes;
  std::erase_if(sum.terms, [&](const Linear::Term& term) {
    if (is_of_sizes(term.atom)) sizes.terms.push_back(term);
    return is_of_sizes(term.atom);
  });
  return to_expr(sizes);
}

class Cutter {
 public:
  // Neighbouring tiles with undecided guards get code of their own, or else share code that tests them.
  Cutter(const Axis& axis, const Expr& formula, const std::vector<Axis>& window, bool share_tests)
      : axis_(axis),
        share_tests_(share_tests),
        ranges_(ranges_of(window)),
        guards_(guards_on(axis, formula, ranges_)) {}

  // Halves the tiles until each guard is the same all over a piece, or the piece is one tile.
  void cut(const Segment& tiles) {
    if (tiles.count == 0 || pieces_.size() > kMostSegments) return;
    ranges_[axis_.name] = {tiles.begin, tiles.end() - 1};
    std::vector<Interval> outcomes;
    for (const Expr& guard : guards_) outcomes.push_back(bounds(guard, ranges_));
    const bool decided = std::ranges::all_of(outcomes, [](Interval outcome) { return outcome.size() == 1; });
    if (!decided && tiles.count > 1) {
      const Segment left{tiles.begin, tiles.width, tiles.count / 2};
      cut(left);
      cut({left.end(), tiles.width, tiles.count - left.count});
    } else if ((decided || share_tests_) && !pieces_.empty() && outcomes == last_outcomes_) {
      pieces_.back().count += tiles.count;
    } else {
      pieces_.push_back(tiles);
      last_outcomes_ = outcomes;
    }
  }

  const std::vector<Segment>& pieces() const { return pieces_; }

 private:
  Axis axis_;
  bool share_tests_;
  Ranges ranges_;
  std::vector<Expr> guards_;
  std::vector<Segment> pieces_;
  std::vector<Interval> last_outcomes_;
};

}  // namespace

void Positions::narrow(const Positions& other) {
  at_most = intersect(at_most, other.at_most);
  if (other.last) last = last ? min(*last, *other.last) : *other.last;
}

Expr Positions::holds(const Expr& position) const {
  const Expr inside = less_equal(at_most.min, position) & less_equal(position, at_most.max);
  return last ? inside & less_equal(position, *last) : inside;
}

std::optional<Positions> guarded_positions(const Expr& comparison, const Expr& position, const Ranges& ranges) {
  if (comparison.op() != Op::less && comparison.op() != Op::less_equal) return std::nullopt;
  const bool upper = comparison.op() == Op::less;
  const Expr& subject = comparison.arg(upper ? 0 : 1);
  const std::optional<int64_t> bound = as_integer(comparison.arg(upper ? 1 : 0));
  Linear terms = linear(subject);
  take_sizes(terms);
  if (!bound || terms.terms.empty()) return std::nullopt;

  // position = scale * subject + rest + sizes
  Linear rest = linear(position);
  const auto shared = std::ranges::find(rest.terms, terms.terms[0].atom, &Linear::Term::atom);
  const int64_t scale = shared == rest.terms.end() ? 0 : shared->coefficient / terms.terms[0].coefficient;
  rest.add(subject, -scale);
  const Expr sizes = take_sizes(rest);
  const Interval slack = bounds(to_expr(rest), ranges);
  if (slack.size() > scale || (sizes.uses_sizes() && !upper)) return std::nullopt;
  if (!upper) return Positions{{scale * *bound + slack.min, INT32_MAX}};
  const int64_t last = scale * (*bound - 1) + slack.max;
  if (!sizes.uses_sizes()) return Positions{{INT32_MIN, last}};
  return Positions{{INT32_MIN, last + range_of(sizes).max}, simplify(sizes + last)};
}

Interior interior_of(const Axis& axis, const Expr& formula, const std::vector<Axis>& window) {
  Interior interior{formula};
  if (!formula.uses_sizes()) return interior;
  const Ranges taps = ranges_of(window);
  for (const Expr& guard : guards_on(axis, formula, taps)) {
    if (guard.op() != Op::less || !guard.uses_sizes() || guard.arg(0).type() != Scalar::i32) continue;
    // stride * x + rest + sizes < 0
    Linear rest = linear(guard.arg(0) - guard.arg(1));
    const int64_t stride = stride_in(to_expr(rest), axis.name).value_or(0);
    if (stride <= 0) continue;
    rest.add(variable(axis.name), -stride);
    const Expr sizes = take_sizes(rest);
    const Expr end = simplify((stride - 1 - bounds(to_expr(rest), taps).max - sizes) / stride);
    interior = {replace(interior.formula, guard, integer(Scalar::boolean, 1)),
                interior.end ? min(*interior.end, end) : end};
  }
  if (interior.end) interior.formula = simplify(interior.formula);
  return interior;
}

std::vector<Segment> segments_of(const Axis& axis, int64_t width, const Expr& formula,
                                 const std::vector<Axis>& window) {
  const Segment full{0, width, axis.extent / width};
  std::vector<Segment> segments{full};
  for (const bool share_tests : {false, true}) {
    Cutter cutter(axis, formula, window, share_tests);
    cutter.cut(full);
    if (cutter.pieces().size() > kMostSegments) continue;
    segments = cutter.pieces();
    break;
  }
  if (full.end() < axis.extent) segments.push_back({full.end(), axis.extent - full.end(), 1});
  return segments;
}

}  // namespace weir

#include "weir/ir/extent.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/ir/text.h"
#include "weir/support/error.h"

namespace weir {

namespace {

// Past this many halvings, a range stays as wide as it then is.
constexpr int kMostHalvings = 512;
// A longer quotient stays a division.
constexpr int kMostQuotientTerms = 64;

// Branch and bound: the box of sizes that might give the greatest value is halved, until it is a single point.
int64_t greatest_value(const Expr& e) {
  Ranges all;
  for (const Expr& size : sizes_in(e)) all[size.name()] = bounds(size, {});
  std::multimap<int64_t, Ranges> boxes{{bounds(e, all).max, all}};
  for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
    Ranges box = boxes.rbegin()->second;
    Interval& widest = std::ranges::max_element(box, {}, [](const auto& size) { return size.second.size(); })->second;
    const Interval whole = widest;
    if (whole.size() == 1) break;
    boxes.erase(std::prev(boxes.end()));
    const int64_t middle = whole.min + whole.size() / 2;
    for (const Interval half : {Interval{whole.min, middle - 1}, Interval{middle, whole.max}}) {
      widest = half;
      boxes.emplace(bounds(e, box).max, box);
    }
  }
  return boxes.rbegin()->first;
}

void add_factors(const Expr& e, std::vector<Expr>& factors) {
  if (e.op() != Op::mul) return factors.push_back(e);
  for (const Expr& arg : e.args()) add_factors(arg, factors);
}

Expr product_of(std::vector<Expr> factors) {
  std::ranges::sort(factors, {}, &Expr::hash);
  Expr product = factors.empty() ? Expr(1) : factors.front();
  for (size_t k = 1; k < factors.size(); ++k) product = product * factors[k];
  return product;
}

// A coefficient times a product of sizes, or of formulas that are no sums.
struct Monomial {
  int64_t coefficient = 0;
  std::vector<Expr> factors;
};

std::vector<Monomial> monomials_of(const Expr& e) {
  const Linear sum = linear(e);
  std::vector<Monomial> monomials;
  if (sum.constant != 0) monomials.push_back({sum.constant});
  for (const auto& [atom, coefficient] : sum.terms)
    add_factors(atom, monomials.emplace_back(Monomial{coefficient}).factors);
  return monomials;
}

Expr multiplied_out(const Expr& a, const Expr& b) {
  Linear sum;
  for (const Monomial& left : monomials_of(a)) {
    for (Monomial right : monomials_of(b)) {
      right.factors.insert(right.factors.end(), left.factors.begin(), left.factors.end());
      sum.add(product_of(right.factors), left.coefficient * right.coefficient);
    }
  }
  return to_expr(sum);
}

std::optional<Expr> quotient_of_monomials(Monomial term, const Monomial& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  for (const Expr& factor : divisor.factors) {
    const auto found = std::ranges::find(term.factors, factor);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return product_of(term.factors) * (term.coefficient / divisor.coefficient);
}

// The first by degree and then by its factors, an order that multiplication keeps.
Monomial leading_monomial(const Expr& e) {
  return std::ranges::max(monomials_of(e), {}, [](const Monomial& term) {
    std::vector<uint64_t> hashes;
    for (const Expr& factor : term.factors) hashes.push_back(factor.hash());
    std::ranges::sort(hashes);
    return std::pair(hashes.size(), hashes);
  });
}

// By long division, if that leaves nothing over: (12*n*m + 12*m) / (4*n + 4) is 3*m.
std::optional<Expr> cancelled(const Expr& a, const Expr& b) {
  if (a == b || monomials_of(b).empty()) return a == b ? std::optional<Expr>(1) : std::nullopt;
  const Monomial divisor = leading_monomial(b);
  Linear quotient;
  int steps = 0;
  for (Expr rest = multiplied_out(a, 1); !monomials_of(rest).empty();) {
    const std::optional<Expr> term = quotient_of_monomials(leading_monomial(rest), divisor);
    if (!term || ++steps > kMostQuotientTerms) return std::nullopt;
    quotient.add(*term);
    rest = to_expr(linear(rest - multiplied_out(*term, b)));
  }
  return to_expr(quotient);
}

// (x / 2 + 1) / 4 is (x + 2) / 8, so a chain of strides leaves one division.
Expr quotient_of(const Expr& a, const Expr& b) {
  if (const std::optional<Expr> exact = cancelled(a, b)) return *exact;
  for (const auto& [atom, coefficient] : linear(a).terms) {
    const int64_t inner = atom.op() == Op::div && coefficient == 1 ? as_integer(atom.arg(1)).value_or(0) : 0;
    const int64_t outer = as_integer(b).value_or(0);
    if (inner > 0 && outer > 0 && inner * outer < (1 << 20))
      return (atom.arg(0) + (a - atom) * inner) / (inner * outer);
  }
  return a / b;
}

int64_t fixed_result(Op op, int64_t a, int64_t b) {
  switch (op) {
    case Op::add: return checked_add(a, b);
    case Op::sub: return checked_add(a, checked_multiply(b, -1));
    case Op::mul: return checked_multiply(a, b);
    case Op::div: return b == -1 ? checked_multiply(a, -1) : b == 0 ? 0 : floor_div(a, b);
    case Op::mod: return b == 0 || b == -1 ? 0 : floor_mod(a, b);
    case Op::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

Extents axes_between(const Extents& extents, size_t first, size_t end) {
  return {extents.begin() + static_cast<ptrdiff_t>(first), extents.begin() + static_cast<ptrdiff_t>(end)};
}

}  // namespace

Interval range_of(const Expr& of_sizes) {
  int64_t occurrences = 0;
  weir::visit(of_sizes, [&](const Expr& node) { occurrences += is_size(node) ? 1 : 0; });
  const Interval loose = bounds(of_sizes, {});
  if (occurrences == std::ssize(sizes_in(of_sizes))) return loose;
  return intersect(loose, {-greatest_value(0 - cast(Scalar::i32, of_sizes)), greatest_value(of_sizes)});
}

Extent::Extent(const Expr& formula) {
  const Expr simple = simplify(formula);
  ensure(is_of_sizes(simple) && simple.type() == Scalar::i32, "an extent is a formula of sizes");
  range_ = range_of(simple);
  if (range_.size() == 1) return;
  if (range_.min <= -INT32_MAX || range_.max == INT32_MAX)
    fail("at its bounds, the size {} does not fit in 32 bits", text_of_sizes(simple));
  formula_ = simple;
}

Extent::operator int64_t() const {
  if (formula_) fail("this needs a fixed size, but {} is known only at run time", *this);
  return range_.min;
}

Extent combine(Op op, const Extent& a, const Extent& b) {
  if (a.is_fixed() && b.is_fixed()) return fixed_result(op, a.bound(), b.bound());
  if (op == Op::min || op == Op::max) {
    if (!maybe_less(b, a)) return op == Op::min ? a : b;
    if (!maybe_less(a, b)) return op == Op::min ? b : a;
    const bool in_order = a.expr().hash() < b.expr().hash();
    return Extent(apply(op, (in_order ? a : b).expr(), (in_order ? b : a).expr()));
  }
  if (op == Op::mul) return Extent(multiplied_out(a.expr(), b.expr()));
  if (op == Op::mod && cancelled(a.expr(), b.expr())) return 0;
  if (op != Op::div) return Extent(apply(op, a.expr(), b.expr()));
  // A divisor of 0 would leave the quotient without bounds.
  const bool may_be_zero = b.least() == 0 && !cancelled(a.expr(), b.expr());
  return Extent(quotient_of(a.expr(), may_be_zero ? max(b.expr(), 1) : b.expr()));
}

bool always_less(const Extent& a, const Extent& b) {
  if (a.is_fixed() || b.is_fixed()) return a.bound() < b.least();
  return (a - b).bound() < 0;
}

bool maybe_less(const Extent& a, const Extent& b) {
  if (a.is_fixed() || b.is_fixed()) return a.least() < b.bound();
  return (a - b).least() < 0;
}

bool Extents::is_fixed() const { return std::ranges::all_of(*this, &Extent::is_fixed); }

Shape Extents::bounds() const {
  Shape shape;
  shape.reserve(size());
  for (const Extent& extent : *this) shape.push_back(extent.bound());
  return shape;
}

Extent Extents::product() const {
  if (is_fixed()) return element_count(fixed());
  Extent product = 1;
  for (const Extent& extent : *this) product = product * extent;
  return product;
}

std::string Extents::text() const {
  if (is_fixed()) return shape_text(fixed());
  std::vector<std::string> words;
  for (const Extent& extent : *this) {
    const bool is_word = extent.is_fixed() || is_size(extent.expr());
    words.push_back(is_word ? fmt::format("{}", extent) : fmt::format("({})", extent));
  }
  return fmt::format("{}", fmt::join(words, " x "));
}

Expr Extents::flatten(const Index& index) const {
  if (is_fixed()) return weir::flatten(index, fixed());
  Linear sum;
  for (size_t axis = 0; axis < size(); ++axis) sum.add(index[axis] * axes_between(*this, axis + 1, size()).product());
  return to_expr(sum);
}

Index Extents::unflatten(const Expr& position) const {
  if (is_fixed()) return weir::unflatten(position, fixed());
  Index index;
  bool outermost = true;
  for (size_t axis = 0; axis < size(); ++axis) {
    const Extent& extent = (*this)[axis];
    const Expr digits = position / max(axes_between(*this, axis + 1, size()).product(), 1);
    index.push_back(extent == 1 ? Expr(0) : std::exchange(outermost, false) ? digits : digits % max(extent, 1));
  }
  return index;
}

std::vector<Expr> Extents::guards(const Index& index) const {
  std::vector<Expr> inside;
  for (size_t axis = 0; axis < size(); ++axis) {
    if (!(*this)[axis].is_fixed()) inside.push_back(less(index[axis], (*this)[axis]));
  }
  return inside;
}

// Axes go in the shortest groups that hold as many elements on both sides. A group in which only the outermost axes
// are open has no size in its indices.
Index index_before_reshape(const Extents& from, const Extents& to, const Index& index) {
  if (from.is_fixed() && to.is_fixed()) return from.unflatten(to.flatten(index));
  Index source;
  for (size_t first = 0; source.size() < from.size();) {
    size_t from_end = from.size();
    size_t to_end = to.size();
    for (size_t a = source.size() + 1; a < from_end; ++a) {
      const Extent count = axes_between(from, source.size(), a).product();
      for (size_t b = first; b <= to.size() && a < from_end; ++b) {
        if (axes_between(to, first, b).product() == count) std::tie(from_end, to_end) = std::pair(a, b);
      }
    }
    const Index own(index.begin() + static_cast<ptrdiff_t>(first), index.begin() + static_cast<ptrdiff_t>(to_end));
    const Expr position = axes_between(to, first, to_end).flatten(own);
    for (const Expr& digit : axes_between(from, source.size(), from_end).unflatten(position)) source.push_back(digit);
    first = to_end;
  }
  return source;
}

std::vector<Expr> sizes_in(const Expr& e) {
  std::vector<Expr> sizes;
  add_sizes(e, sizes);
  return sizes;
}

void add_sizes(const Expr& e, std::vector<Expr>& sizes) {
  if (!e.uses_sizes()) return;
  if (is_size(e) && std::ranges::count(sizes, e) == 0) sizes.push_back(e);
  for (const Expr& arg : e.args()) add_sizes(arg, sizes);
}

bool depends_on_data(const Expr& e) {
  return std::ranges::any_of(sizes_in(e), [](const Expr& size) { return size.name().starts_with(kMeasuredPrefix); });
}

bool is_of_sizes(const Expr& e) {
  if (e.reads_data()) return false;
  return e.op() == Op::variable ? is_size(e) : std::ranges::all_of(e.args(), is_of_sizes);
}

std::string text_of_sizes(const Expr& e) {
  return to_text(transform(e, [](const Expr& node) {
    return is_size(node) && node.name().starts_with(kDimPrefix) ? variable(node.name().substr(kDimPrefix.size()))
                                                                : node;
  }));
}

}  // namespace weir

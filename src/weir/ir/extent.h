// Sizes that are known only at run time. Each is a variable that carries its own bounds, and an extent is a formula of
// such sizes, in a normal form, so that equal extents compare equal. With n in 1..512:
//
//   (n + 1) / 2             1..256
//   (n + 1) * (2*n - 1)     2*n*n + n - 1, in 2..524,799
//   min(n, 1000)            n
//
// An extent stands in for a number: it takes arithmetic, and becomes an int64_t where one is needed. That throws Error
// unless it is fixed, so code that cannot serve an open extent refuses it, and never takes its bound for its value.
#pragma once

#include <fmt/format.h>

#include "weir/ir/bounds.h"

namespace weir {

// The caller gives a dimension, whose variable's name starts with the first. A size that the run measures in its data
// has the second.
constexpr std::string_view kDimPrefix = "dim_";
constexpr std::string_view kMeasuredPrefix = "size_";

class Extent {
 public:
  Extent() = default;
  template <std::integral Number>
  Extent(Number n) : range_{static_cast<int64_t>(n), static_cast<int64_t>(n)} {}  // NOLINT(*-explicit-constructor)
  // From an i32 formula of sizes. Throws Error if it might not fit an i32.
  explicit Extent(const Expr& formula);

  bool is_fixed() const { return !formula_; }
  int64_t least() const { return range_.min; }
  int64_t bound() const { return range_.max; }
  Expr expr() const { return formula_ ? *formula_ : Expr(range_.min); }
  operator int64_t() const;  // NOLINT(*-explicit-constructor)

  // The same formula. Extents that differ may still be equal in some runs.
  bool operator==(const Extent& other) const { return range_ == other.range_ && formula_ == other.formula_; }

 private:
  Interval range_{0, 0};
  std::optional<Expr> formula_;
};

// Division rounds down. Fixed extents throw Error where they would overflow.
Extent combine(Op op, const Extent& a, const Extent& b);

// Two extents, or one and a number.
template <typename A, typename B>
concept Extentwise = (std::same_as<A, Extent> && (std::same_as<B, Extent> || std::integral<B>)) ||
                     (std::integral<A> && std::same_as<B, Extent>);

template <typename A, typename B>
requires Extentwise<A, B> Extent operator+(const A& a, const B& b) { return combine(Op::add, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent operator-(const A& a, const B& b) { return combine(Op::sub, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent operator*(const A& a, const B& b) { return combine(Op::mul, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent operator/(const A& a, const B& b) { return combine(Op::div, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent operator%(const A& a, const B& b) { return combine(Op::mod, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent min(const A& a, const B& b) { return combine(Op::min, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent max(const A& a, const B& b) { return combine(Op::max, a, b); }
template <typename A, typename B>
requires Extentwise<A, B> Extent ceil_div(const A& a, const B& b) { return (Extent(a) + b - 1) / b; }

inline Extent operator-(const Extent& a) { return 0 - a; }
template <std::integral Number>
bool operator==(const Extent& a, Number b) {
  return a == Extent(b);
}

// Whether a < b in every run, and whether it is so in some. The operator < needs fixed extents.
bool always_less(const Extent& a, const Extent& b);
bool maybe_less(const Extent& a, const Extent& b);

// A shape whose extents may be open.
struct Extents : std::vector<Extent> {
  using vector::vector;
  Extents(std::vector<Extent> extents) : vector(std::move(extents)) {}  // NOLINT(*-explicit-constructor)
  Extents(const Shape& shape) : vector(shape.begin(), shape.end()) {}   // NOLINT(*-explicit-constructor)

  bool is_fixed() const;
  Shape bounds() const;
  // Throws Error if an extent is open.
  Shape fixed() const { return {begin(), end()}; }
  Extent product() const;
  // "1x(n + 1)x384"
  std::string text() const;

  // The row-major position of an index, and the index at a position.
  Expr flatten(const Index& index) const;
  Index unflatten(const Expr& position) const;
  // For each open axis, that the index is below its extent.
  std::vector<Expr> guards(const Index& index) const;
};

// The index in `from` of the element that is at `index` once it has the shape `to`, of as many elements.
Index index_before_reshape(const Extents& from, const Extents& to, const Index& index);

// The different sizes in an expression.
std::vector<Expr> sizes_in(const Expr& e);
void add_sizes(const Expr& e, std::vector<Expr>& sizes);
bool depends_on_data(const Expr& e);
// Whether it is a formula of sizes and constants alone.
bool is_of_sizes(const Expr& e);
// Like `bounds`, but as good as exact where a size occurs twice, as in n - n / 2.
Interval range_of(const Expr& of_sizes);
// With the sizes' names as the user knows them.
std::string text_of_sizes(const Expr& e);

}  // namespace weir

template <>
struct fmt::formatter<weir::Extent> : fmt::formatter<std::string> {
  auto format(const weir::Extent& extent, fmt::format_context& context) const {
    return formatter<std::string>::format(
        extent.is_fixed() ? std::to_string(extent.bound()) : weir::text_of_sizes(extent.expr()), context);
  }
};

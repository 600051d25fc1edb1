// Expressions: immutable trees, shared by the graph's parts and the module's statements.
//
// Operands of one operation have one type, and nothing converts silently. Indices are i32. Integer results wrap to
// their type, and each floating-point operation rounds to its type. Operations on vectors act lane by lane.
// f16 and bf16 take no arithmetic or comparison: cast them to f32 first.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weir/support/scalar.h"

namespace weir {

struct Type {
  Scalar scalar = Scalar::i32;
  int lanes = 1;

  constexpr Type() = default;
  constexpr Type(Scalar scalar, int lanes = 1) : scalar(scalar), lanes(lanes) {}  // NOLINT(*-explicit-constructor)
  auto operator<=>(const Type&) const = default;
};

Bytes size_of(Type type);
std::string name_of(Type type);  // "f32", "i16x16"

// In the text form, an operation without a symbol is written like a call, by its name here.
enum class Op : uint8_t {
  constant,  // In a vector type, the same value in every lane.
  variable,
  load,   // name[indices]. With more lanes than the buffer's type has: that many neighbouring elements.
  total,  // In a part's value: the result of its reduction.

  add,
  sub,
  mul,
  div,       // On integers it rounds down, and gives 0 for a divisor of 0.
  mod,       // Integers. The remainder of `div`: it has the divisor's sign.
  quotient,  // Integers. Rounds towards zero, and gives 0 for a divisor of 0.
  min,       // a < b ? a : b, so a NaN on either side gives b.
  max,       // a > b ? a : b
  shift_left,
  shift_right,  // Keeps the sign, if the type has one. Both shifts take 0 <= b < bits.
  bit_and,      // Also for bool. Both sides are evaluated.
  bit_or,
  bit_xor,
  equal,
  not_equal,
  less,
  less_equal,
  logical_not,
  select,  // (condition, a, b). Evaluates only the side that it takes, so it can guard a load. A vector condition
           // evaluates both. A scalar condition may choose between vectors.

  negate,
  abs,
  floor,
  ceil,
  round,  // Ties go to even.
  sqrt,
  exp,
  log,
  tanh,
  erf,
  log1p,
  expm1,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  atan2,  // (y, x)
  fmod,   // The remainder with the sign of a.
  pow,
  fma,  // a * b + c, rounded once.

  leading_zeros,  // Of an i32; 32 for 0.
  mul_high,       // On i32, not both -2^31: (a * b + 2^30) >> 31. The Q31 product, with ties going up.
  shift_round,    // On i32 above -2^31: a / 2^b to the nearest, with ties going away from zero; 0 <= b <= 31.

  cast,      // Integers wrap. Floats become integers towards zero and saturated, with NaN as 0. To bool: a != 0.
             // Floats round to the nearest, with ties to even; an integer becomes an f16 or bf16 by way of f32.
  saturate,  // Integer to integer, clamped to the new type.
  bitcast,   // The same little-endian bytes as another type of the same size.

  broadcast,   // Repeats its operand's lanes to fill the type.
  vector,      // One scalar operand for each lane.
  interleave,  // Two to four vectors: lane 0 of each, then lane 1 of each, and so on.
  lane,        // (vector, constant index)
  dot,         // (sums, a, b): lane i of `sums` gains the products of the i-th group of neighbouring lanes of a and b.
  sum_lanes,   // Vector to scalar. Floats add in any order.
  min_lanes,
  max_lanes,
};

std::string_view name_of(Op op);
std::optional<Op> op_named(std::string_view name);

class Extent;

class Expr {
 public:
  Expr();  // The index 0.

  // An index. Beside another operand, use the operators below: they give a bare number that operand's type.
  Expr(int64_t index);                       // NOLINT(*-explicit-constructor)
  Expr(int index) : Expr(int64_t{index}) {}  // NOLINT(*-explicit-constructor)
  Expr(const Extent& extent);                // NOLINT(*-explicit-constructor)
  Expr(double) = delete;

  // Checks nothing; prefer the functions below.
  Expr(Op op, Type type, std::vector<Expr> args, std::string name = {}, Value value = {});

  Op op() const;
  Type type() const;
  const std::vector<Expr>& args() const;
  const Expr& arg(size_t i) const { return args()[i]; }
  const std::string& name() const;  // of a variable, or of a load's buffer

  // Of a constant. Whoever makes a variable or a load may give it one too, to know it by without reading its name. A
  // load's stays out of its hash, since its name tells it apart already.
  Value value() const;

  int64_t size() const;     // nodes in the tree
  bool reads_data() const;  // whether the tree holds a load or `total`
  bool uses_sizes() const;  // whether it holds a size that is known only at run time
  uint64_t hash() const;    // of the structure; the same on every run and machine

  // The same structure. To compare values in the IR, use `equal` and `less`.
  bool operator==(const Expr& other) const;

 private:
  struct Node;
  std::shared_ptr<const Node> node_;
};

struct ExprHash {
  size_t operator()(const Expr& e) const { return e.hash(); }
};

using Index = std::vector<Expr>;

// Leaves. A number is converted to the type.
Expr constant(Type type, Value value);
Expr integer(Type type, int64_t value);
Expr real(Type type, double value);
Expr variable(std::string name, Type type = Scalar::i32);
// A variable that is the same throughout a run, and knows its bounds (extent.h).
Expr size_variable(std::string name, int32_t least, int32_t bound);
inline bool is_size(const Expr& e) { return e.op() == Op::variable && e.uses_sizes(); }
Expr load(Type type, std::string buffer, Index index);
Expr total(Type type);

// An operation whose type follows from its operands. Throws Error if they do not suit it.
Expr apply(Op op, std::vector<Expr> args);

// cast, saturate, bitcast or broadcast. Throws Error if the operand does not suit it.
Expr convert(Op op, Type type, Expr operand);

// These keep the lanes, and return an operand that has the type already.
Expr cast(Scalar type, const Expr& operand);
Expr saturate(Scalar type, const Expr& operand);
Expr broadcast(const Expr& scalar, int lanes);

// An expression, or a bare number that takes the type of the expression beside it.
class Operand {
 public:
  Operand(Expr expr) : expr_(std::move(expr)), bare_(false) {}  // NOLINT(*-explicit-constructor)
  template <std::integral Number>
  Operand(Number n) : expr_(integer(Scalar::i64, static_cast<int64_t>(n))) {}  // NOLINT(*-explicit-constructor)
  template <std::floating_point Number>
  Operand(Number n) : expr_(real(Scalar::f64, n)) {}  // NOLINT(*-explicit-constructor)

  Operand(const Extent& extent);  // NOLINT(*-explicit-constructor)

  Expr beside(const Operand& other) const;

 private:
  Expr expr_;
  bool bare_ = true;
};

Expr apply(Op op, const Operand& a, const Operand& b);

inline Expr operator+(const Operand& a, const Operand& b) { return apply(Op::add, a, b); }
inline Expr operator-(const Operand& a, const Operand& b) { return apply(Op::sub, a, b); }
inline Expr operator*(const Operand& a, const Operand& b) { return apply(Op::mul, a, b); }
inline Expr operator/(const Operand& a, const Operand& b) { return apply(Op::div, a, b); }
inline Expr operator%(const Operand& a, const Operand& b) { return apply(Op::mod, a, b); }
inline Expr operator&(const Operand& a, const Operand& b) { return apply(Op::bit_and, a, b); }
inline Expr operator|(const Operand& a, const Operand& b) { return apply(Op::bit_or, a, b); }
inline Expr min(const Operand& a, const Operand& b) { return apply(Op::min, a, b); }
inline Expr max(const Operand& a, const Operand& b) { return apply(Op::max, a, b); }
inline Expr equal(const Operand& a, const Operand& b) { return apply(Op::equal, a, b); }
inline Expr less(const Operand& a, const Operand& b) { return apply(Op::less, a, b); }
inline Expr less_equal(const Operand& a, const Operand& b) { return apply(Op::less_equal, a, b); }
inline Expr operator-(const Expr& a) { return apply(Op::negate, {a}); }
Expr select(const Expr& condition, const Operand& a, const Operand& b);

// Keeps a NaN.
inline Expr clamp(const Expr& x, const Operand& low, const Operand& high) { return min(high, max(low, x)); }

// low <= x < end
inline Expr within(const Expr& x, const Operand& low, const Operand& end) { return less_equal(low, x) & less(x, end); }

// The value of an integer or bool constant.
std::optional<int64_t> as_integer(const Expr& e);

// The same operation on other operands of the same types.
Expr with_args(const Expr& e, std::vector<Expr> args);

// Calls `see` on every node, parents first.
void visit(const Expr& e, const std::function<void(const Expr&)>& see);

// Rebuilds the tree from the leaves up, passing each rebuilt node through `change`, which keeps its type.
Expr transform(const Expr& e, const std::function<Expr(const Expr&)>& change);

// Replaces variables, all at once.
using Bindings = std::map<std::string, Expr>;
Expr substitute(const Expr& e, const Bindings& bindings);

// Replaces every subtree that equals `from`.
Expr replace(const Expr& e, const Expr& from, const Expr& to);

bool uses(const Expr& e, const std::string& variable);

// The different subtrees with this operation at their root, in order of first appearance.
std::vector<Expr> find_all(const Expr& e, Op op);

}  // namespace weir

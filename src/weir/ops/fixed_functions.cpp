// A formula is a tree, so a value that is used several times gets a tensor of its own.
#include "weir/ops/fixed_functions.h"

#include <cmath>
#include <numbers>

#include "weir/ir/arithmetic.h"
#include "weir/ops/elementwise.h"

namespace weir::ops {
namespace {

// For -1/4 <= x < 0, from Q0 to Q0: the Taylor series around -1/8, up to the fourth power.
int32_t exp_near_zero(int32_t x) {
  const int32_t d = x + fixed(1.0 / 8, 0);
  const int32_t d2 = mul_high(d, d);
  const int32_t d3 = mul_high(d2, d);
  const int32_t d4 = mul_high(d2, d2);
  const int32_t higher_terms = shift_round(mul_high(shift_round(d4, 2) + d3, fixed(1.0 / 3, 0)) + d2, 1);
  const int32_t center = fixed(std::exp(-1.0 / 8), 0);
  return center + mul_high(center, d + higher_terms);
}

// For x >= 0. It saturates.
Expr doubled(const Expr& x) { return x + min(x, INT32_MAX - x); }

// Ties go away from zero.
Expr half_sum(const Expr& x, int64_t y) {
  return cast(Scalar::i32, apply(Op::shift_right, cast(Scalar::i64, x) + (y + 1), 1));
}

// log(r / c) around c = 2^(-1/4), as a ratio of polynomials in q = 2 * (r - c). From Q0 to Q6.
Tensor log_near_center(Builder& b, const Tensor& r) {
  const double root = std::sqrt(std::numbers::sqrt2);
  const int32_t center = fixed(1 / root, 0);
  const Tensor q = unary(b, r, [&](const Expr& u) { return (u - center) * 2; });
  const Tensor half_denominator = binary(b, r, q, [&](const Expr& u, const Expr& v) {
    const Expr series = v + fixed(2 / root - root, 0) + fixed_product(fixed_product(v, v), fixed(root / 20, 0));
    return half_sum(fixed_product(half_sum(u, center), series) + fixed_product(v, fixed(root / 4, 0)), INT32_MAX);
  });
  const Tensor numerator = binary(b, r, q, [&](const Expr& u, const Expr& v) {
    const Expr cube = fixed_product(v, fixed_product(v, v));
    return apply(Op::shift_round, fixed_product(v, u) + fixed_product(cube, fixed(root * 11 / 240, 0)), 6);
  });
  return binary(b, numerator, half_reciprocal(b, half_denominator), binary_op<Op::mul_high>);
}

}  // namespace

int32_t fixed(double value, int integer_bits) {
  return static_cast<int32_t>(std::llround(std::ldexp(value, 31 - integer_bits)));
}

Expr fixed_product(const Operand& x, const Operand& y) { return apply(Op::mul_high, x, y); }
Expr leading_zeros(const Expr& x) { return apply(Op::leading_zeros, {x}); }
Expr normalized(const Expr& x) { return apply(Op::shift_left, x, max(leading_zeros(x) - 1, 0)); }

// The series for what is left after whole quarters, then a factor for each bit of those.
int32_t exp_of_negative(int32_t x) {
  constexpr int kIntegerBits = 5;
  if (x == 0) return INT32_MAX;
  const int32_t quarter = fixed(1.0 / 4, kIntegerBits);
  const int32_t rest = (x & (quarter - 1)) - quarter;
  int32_t result = exp_near_zero(rest << kIntegerBits);
  for (int bit = -2; bit < kIntegerBits; ++bit) {
    const double weight = std::ldexp(1.0, bit);
    if (((rest - x) & fixed(weight, kIntegerBits)) != 0) result = mul_high(result, fixed(std::exp(-weight), 0));
  }
  return result;
}

// Three steps of Newton's method on a Q2.
Tensor half_reciprocal(Builder& b, const Tensor& x) {
  const Tensor reciprocal = unary(b, x, [](const Expr& divisor) {
    Expr estimate = fixed_product(divisor, fixed(-32.0 / 17, 2)) + fixed(48.0 / 17, 2);
    for (int step = 0; step < 3; ++step) {
      estimate = estimate + fixed_product(estimate, fixed(1, 2) - fixed_product(divisor, estimate)) * 4;
    }
    return estimate;
  });
  return unary(b, reciprocal, doubled);
}

// x = r * 2^k, where k is a multiple of 1/2 and r is in [sqrt(1/2), 1). Both a whole k and a half are tried.
Tensor fixed_log(Builder& b, const Tensor& x) {
  const int32_t sqrt_half = fixed(std::numbers::sqrt2 / 2, 0);
  const auto headroom = [&](const Expr& u) { return max(leading_zeros(fixed_product(u, sqrt_half)) - 1, 0); };
  const Tensor r = unary(b, x, [&](const Expr& u) {
    const Expr fits = less(headroom(u), leading_zeros(u));
    return min(doubled(fixed_product(normalized(u), sqrt_half)), select(fits, normalized(u), INT32_MAX));
  });
  return binary(b, x, log_near_center(b, r), [&](const Expr& u, const Expr& rest) {
    const Expr quarters = max((12 - leading_zeros(u)) * 4 + 1, (12 - headroom(u)) * 4 - 1);
    return (fixed_product(quarters * fixed(0.25, 6), fixed(std::numbers::ln2, 0)) + rest) * 2;
  });
}

// Pairs of bits move x into [1/4, 1) as a Q3, where five steps of Newton's method start from 1.
Multipliers inverse_sqrt(Builder& b, const Tensor& x) {
  const Tensor pairs = unary(b, x, [](const Expr& u) { return (leading_zeros(max(u, 2)) - 1) / 2 - 1; });
  const Tensor half = binary(b, x, pairs, [](const Expr& u, const Expr& count) {
    const Expr moved = apply(Op::shift_left, select(less(count, 0), u / 4, max(u, 2)), max(count, 0) * 2);
    return apply(Op::shift_round, moved / 2, 1);
  });
  Tensor root = unary(b, x, [](const Expr&) { return Expr(fixed(1, 3)); });
  for (int step = 0; step < 5; ++step) {
    root = binary(b, root, half, [](const Expr& u, const Expr& v) {
      const Expr cube = fixed_product(fixed_product(u, u), u) * 64;
      return (fixed_product(u, fixed(1.5, 3)) - fixed_product(v, cube)) * 8;
    });
  }
  constexpr int kUnitPairs = 11;  // The count at which the root is a mantissa as it stands.
  const auto mantissa = [&](const Index& i) {
    const Expr value = fixed_product(root(i), fixed(std::numbers::sqrt2 / 2, 0));
    return select(less(1, x(i)), apply(Op::shift_left, value, max(pairs(i) - kUnitPairs, 0)), INT32_MAX);
  };
  return {b.map(x.extents, mantissa), unary(b, pairs, [](const Expr& count) { return min(count - kUnitPairs, 0); })};
}

}  // namespace weir::ops

// "Qm" below is an i32 with m integer bits and 31 - m fractional ones. `mul_high` of a Qm and a Qn is a Q(m + n).
#include "weir/ops/quantized_softmax.h"

#include <algorithm>
#include <cmath>

#include "weir/ir/arithmetic.h"
#include "weir/ops/checks.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

constexpr int kExponentBits = 5;  // Exponents are Q5.
constexpr int kSumBits = 12;      // Sums of exponentials are Q12.

int32_t fixed(double value, int integer_bits) {
  return static_cast<int32_t>(std::llround(std::ldexp(value, 31 - integer_bits)));
}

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

// For x <= 0, from Q5 to Q0: the series for what is left after whole quarters, then a factor for each bit of those.
int32_t exp_of_negative(int32_t x) {
  if (x == 0) return INT32_MAX;
  const int32_t quarter = fixed(1.0 / 4, kExponentBits);
  const int32_t rest = (x & (quarter - 1)) - quarter;
  int32_t result = exp_near_zero(rest << kExponentBits);
  for (int bit = -2; bit < kExponentBits; ++bit) {
    const double weight = std::ldexp(1.0, bit);
    if (((rest - x) & fixed(weight, kExponentBits)) != 0) result = mul_high(result, fixed(std::exp(-weight), 0));
  }
  return result;
}

// Entry d is exp(-d * step) as a Q0, or 0 where the exponent might not fit a Q5.
Array exponential_table(double step) {
  if (!(step > 0x1p-26)) fail("beta times the input's scale cannot be {}", step);
  // The factor may pass what a multiplier holds, so two of its bits go straight into the exponent.
  Multiplier to_exponent = multiplier_for(std::min(std::ldexp(step, 31 - kExponentBits), double{INT32_MAX}) / 4);
  to_exponent.exponent += 2;
  const int64_t farthest = int64_t{fixed((1 << kExponentBits) - 1, kExponentBits)} >> to_exponent.exponent;
  std::vector<int64_t> entries(256);
  for (int32_t d = 0; d < 256 && d <= farthest; ++d) entries[d] = exp_of_negative(rescale(-d, to_exponent));
  return Array::of_integers(Scalar::i32, {256}, entries);
}

Expr leading_zeros(const Expr& x) { return apply(Op::leading_zeros, {x}); }
Expr times(const Operand& x, const Operand& y) { return apply(Op::mul_high, x, y); }

// Shifts the sum into [1/2, 1) as a Q0, and gives its reciprocal as a Q2, by three steps of Newton's method.
Expr normalized_reciprocal(const Expr& sum) {
  const Expr divisor = apply(Op::shift_left, sum, max(leading_zeros(sum) - 1, 0));
  Expr estimate = times(divisor, fixed(-32.0 / 17, 2)) + fixed(48.0 / 17, 2);
  for (int step = 0; step < 3; ++step) {
    estimate = estimate + times(estimate, fixed(1, 2) - times(divisor, estimate)) * 4;
  }
  return estimate;
}

// exponential / sum, in 256ths.
Expr share_of(const Expr& exponential, const Expr& sum, const Expr& reciprocal) {
  const Expr doubled = reciprocal + min(reciprocal, INT32_MAX - reciprocal);  // It saturates.
  const Expr shift = kSumBits + 31 - 8 - leading_zeros(sum);
  // A sum of 512 or more needs a shift that i32 does not have, and leaves less than half a step to any element.
  return select(less(31, shift), 0, apply(Op::shift_round, times(doubled, exponential), min(shift, 31)));
}

}  // namespace

Tensor quantized_softmax(Builder& b, const Tensor& x, float beta) {
  require_type(x, Scalar::i8, "a quantized operand");
  require_rank_at_least(x, 1, "the input");
  const Tensor table = b.constant(exponential_table(double{beta} * affine_of(x).scale));
  const Tensor greatest = reduce(b, x, {{x.rank() - 1}}, Op::max);
  const auto exponential = [&](const Index& i) {
    // The difference is never negative, but only the max lets bounds on the index show that.
    return table({max(cast(Scalar::i32, read_broadcast(greatest, i)) - cast(Scalar::i32, x(i)), 0)});
  };
  const Tensor sum = b.reduce(greatest.shape, Op::add, {x.shape.back()}, [&](Index i, const Index& r) {
    i.back() = r[0];
    return apply(Op::shift_round, exponential(i), kSumBits);
  });
  const Tensor reciprocal = unary(b, sum, normalized_reciprocal);
  const auto probability = [&](const Index& i) {
    const Expr steps = share_of(exponential(i), read_broadcast(sum, i), read_broadcast(reciprocal, i));
    return to_stored(steps, Scalar::i8, kProbability);
  };
  return with_affine(b.map(x.shape, probability), kProbability);
}

}  // namespace weir::ops

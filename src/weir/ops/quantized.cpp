#include "weir/ops/quantized.h"

#include <algorithm>
#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/fixed_functions.h"
#include "weir/ops/lookup.h"
#include "weir/ops/plane.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Affine operand_affine(const Tensor& x) {
  require_quantized_type(x.type);
  return affine_of(x);
}

Expr quantize_real(const Expr& x, Scalar type, Affine output) {
  const Expr steps = clamp(x / output.scale, lowest(type) - output.zero_point, highest(type) - output.zero_point);
  return to_stored(nearest_integer(steps), type, output);
}

// Two operands at one scale, which is `extra_bits` finer than twice the coarser of their own.
struct Aligned {
  Affine x;
  Affine y;
  int extra_bits = 0;

  double coarse_scale() const { return 2.0 * std::max(x.scale, y.scale); }
  double scale() const { return std::ldexp(coarse_scale(), -extra_bits); }

  Expr steps(const Expr& stored, Affine affine) const {
    const double factor = affine.scale / coarse_scale();
    if (factor == 0.5 && extra_bits > 0) return apply(Op::shift_left, centered(stored, affine), extra_bits - 1);
    return rescale(apply(Op::shift_left, centered(stored, affine), extra_bits), multiplier_for(factor));
  }

  Expr combined(Op op, const Expr& u, const Expr& v) const { return apply(op, steps(u, x), steps(v, y)); }
};

Tensor add_or_subtract(Builder& b, Op op, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  const Aligned aligned{operand_affine(x), operand_affine(y), x.type == Scalar::i16 ? 15 : 20};
  const Multiplier to_output = multiplier_for(aligned.scale() / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    return to_stored(rescale(aligned.combined(op, u, v), to_output), x.type, output, activation);
  };
  if (size_of(x.type) == 1 && y.type == x.type) {
    const double step = output.scale;
    const double y_slope = (op == Op::add ? 1 : -1) * aligned.y.scale / step;
    if (const std::optional<Plane> plane = plane_through(formula, x.type, aligned.x.scale / step, y_slope)) {
      return with_affine(binary(b, x, y, *plane), output);
    }
  }
  return with_affine(binary(b, x, y, formula), output);
}

}  // namespace

Tensor quantize(Builder& b, const Tensor& x, Scalar type, Affine output) {
  if (type != Scalar::i32 || is_float(x.type)) require_quantized_type(type);
  if (x.type == Scalar::f32) {
    return with_affine(unary(b, x, [&](const Expr& u) { return quantize_real(u, type, output); }), output);
  }
  if (x.type != Scalar::i32) require_quantized_type(x.type);
  const Affine input = affine_of(x);
  if (x.type == type && input == output) return x;
  const Multiplier multiplier = multiplier_for(double{input.scale} / output.scale);
  const auto formula = [&](const Expr& u) { return to_stored(rescale(centered(u, input), multiplier), type, output); };
  return with_affine(unary(b, x, formula), output);
}

Tensor dequantize(Builder& b, const Tensor& x) {
  require_quantized_type(x.type);
  const size_t axis = x.quantization ? x.quantization->axis : 0;
  const std::vector<float> scales = scales_along(x, axis);
  const Tensor scale = b.constant(Array::of_reals(Scalar::f32, {std::ssize(scales)}, {scales.begin(), scales.end()}));
  return b.map(x.extents, [&](const Index& i) {
    const Expr steps = centered(x(i), {.zero_point = x.quantization->zero_point});
    return cast(Scalar::f32, steps) * (scales.size() == 1 ? only_element(scale) : scale({i[axis]}));
  });
}

std::optional<Tensor> shifted_sum(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula, Affine output,
                                  Limits activation) {
  if (x.type != Scalar::i16 || y.type != Scalar::i16) return std::nullopt;
  std::vector<int> exponents;
  for (const Affine affine : {affine_of(x), affine_of(y), output}) {
    const float exponent = std::log2(affine.scale);
    if (affine.zero_point != 0 || std::abs(exponent - std::round(exponent)) >= 1e-3F) return std::nullopt;
    exponents.push_back(static_cast<int>(std::lround(exponent)));
  }
  if (std::max(exponents[0], exponents[1]) != exponents[2]) return std::nullopt;
  const auto steps = [&](const Expr& stored, int exponent) {
    return apply(Op::shift_round, cast(Scalar::i32, stored), std::min(exponents[2] - exponent, 31));
  };
  const auto sum = [&](const Expr& u, const Expr& v) {
    return to_stored(formula(steps(u, exponents[0]), steps(v, exponents[1])), x.type, output, activation);
  };
  return with_affine(binary(b, x, y, sum), output);
}

Tensor quantized_add(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  return add_or_subtract(b, Op::add, x, y, output, activation);
}

Tensor quantized_subtract(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  return add_or_subtract(b, Op::sub, x, y, output, activation);
}

Tensor quantized_multiply(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  const Affine x_affine = operand_affine(x);
  const Affine y_affine = operand_affine(y);
  const Multiplier multiplier = multiplier_for(x_affine.scale * y_affine.scale / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    return to_stored(rescale(centered(u, x_affine) * centered(v, y_affine), multiplier), x.type, output, activation);
  };
  return with_affine(binary(b, x, y, formula), output);
}

// Both operands are normalized, and what that took is made up for in the last shift.
Tensor quantized_divide(Builder& b, const Tensor& x, const Tensor& y, Affine output, Limits activation) {
  require_same_type(x, y);
  const Affine x_affine = operand_affine(x);
  const Affine y_affine = operand_affine(y);
  const Multiplier multiplier = multiplier_for(x_affine.scale / (y_affine.scale * output.scale));
  const auto size_of_divisor = [&](const Expr& v) { return max(apply(Op::abs, {centered(v, y_affine)}), 1); };
  const Tensor reciprocal =
      half_reciprocal(b, unary(b, y, [&](const Expr& v) { return normalized(size_of_divisor(v)); }));
  const Tensor dividend = binary(b, x, y, [&](const Expr& u, const Expr& v) {
    return select(less(centered(v, y_affine), 0), -centered(u, x_affine), centered(u, x_affine));
  });
  const auto formula = [&](const Index& i) {
    const Expr headroom = clamp(leading_zeros(max(dividend(i), -1 - dividend(i))) - 1, 0, 31);
    const Expr quotient = fixed_product(apply(Op::shift_left, dividend(i), headroom), read_broadcast(reciprocal, i));
    const Expr shift = headroom + 31 - leading_zeros(size_of_divisor(read_broadcast(y, i))) - multiplier.exponent;
    const Expr steps = apply(Op::shift_round, fixed_product(quotient, multiplier.mantissa), clamp(shift, 0, 31));
    return to_stored(select(less(31, shift), 0, steps), x.type, output, activation);
  };
  return with_affine(b.map(dividend.extents, formula), output);
}

Tensor quantized_squared_difference(Builder& b, const Tensor& x, const Tensor& y, Affine output) {
  const Aligned aligned{operand_affine(x), operand_affine(y), x.type == Scalar::i16 ? 0 : 7};
  const Multiplier to_output = multiplier_for(aligned.scale() * aligned.scale() / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    return to_stored(rescale(square(aligned.combined(Op::sub, u, v)), to_output), x.type, output);
  };
  return with_affine(binary(b, x, y, formula), output);
}

Tensor quantized_compare(Builder& b, const Tensor& x, const Tensor& y, const Binary& relation) {
  const auto in_256ths = [](const Expr& stored, Affine affine) {
    return rescale(centered(stored, affine) * 256, multiplier_for(affine.scale));
  };
  return binary(b, x, y, [&](const Expr& u, const Expr& v) {
    return relation(in_256ths(u, operand_affine(x)), in_256ths(v, operand_affine(y)));
  });
}

Tensor quantized_abs(Builder& b, const Tensor& x, Affine output) {
  const Affine input = operand_affine(x);
  const Multiplier multiplier = multiplier_for(input.scale / output.scale);
  const auto formula = [&](const Expr& u) {
    return to_stored(rescale(apply(Op::abs, {centered(u, input)}), multiplier), x.type, output);
  };
  return with_affine(unary(b, x, formula), output);
}

Tensor quantized_leaky_relu(Builder& b, const Tensor& x, Affine output, float slope) {
  const Affine input = operand_affine(x);
  const Multiplier above = multiplier_for(input.scale / output.scale);
  const Multiplier below = multiplier_for(input.scale * slope / output.scale);
  if (x.type != Scalar::i16) {
    return lookup(b, x, output, [&](int32_t steps) { return rescale(steps, steps < 0 ? below : above); });
  }
  const auto formula = [&](const Expr& u) {
    const Expr steps = centered(u, input);
    return to_stored(select(less(steps, 0), rescale(steps, below), rescale(steps, above)), x.type, output);
  };
  return with_affine(unary(b, x, formula), output);
}

Tensor quantized_limit(Builder& b, const Tensor& x, Affine output, Limits limits) {
  const Affine input = operand_affine(x);
  const Multiplier multiplier = multiplier_for(input.scale / output.scale);
  const auto formula = [&](const Expr& u) {
    if (input == output) return limit_stored(u, x.type, output, limits);
    return to_stored(rescale(centered(u, input), multiplier), x.type, output, limits);
  };
  return with_affine(unary(b, x, formula), output);
}

Tensor quantized_prelu(Builder& b, const Tensor& x, const Tensor& slope, Affine output) {
  const Affine input = operand_affine(x);
  const Affine slope_affine = operand_affine(slope);
  if (x.type != Scalar::i16) require_same_type(x, slope);
  const Multiplier above = multiplier_for(input.scale / output.scale);
  const Multiplier below = multiplier_for(input.scale * slope_affine.scale / output.scale);
  const auto formula = [&](const Expr& u, const Expr& v) {
    const Expr steps = centered(u, input);
    const Expr bent = select(less(steps, 0), rescale(steps * centered(v, slope_affine), below), rescale(steps, above));
    return to_stored(bent, x.type, output);
  };
  return with_affine(binary(b, x, cast_to(b, slope, x.type), formula), output);
}

}  // namespace weir::ops

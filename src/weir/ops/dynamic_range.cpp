#include "weir/ops/dynamic_range.h"

#include "weir/ops/checks.h"
#include "weir/ops/matrix.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// A range of nothing but zeros has no steps.
Expr steps_per_unit(const Expr& width, int steps) { return select(less(0, width), steps / width, 0); }

Ranged symmetric_steps(Builder& b, const Tensor& x, const Over& over) {
  const Tensor reach = reduce(b, x, over, Op::max, unary_op<Op::abs>);
  const Tensor gain = unary(b, reach, [](const Expr& u) { return steps_per_unit(u, INT8_MAX); });
  const auto step = [](const Expr& u, const Expr& factor) { return saturate(Scalar::i8, nearest_integer(u * factor)); };
  return {binary(b, x, gain, step), unary(b, reach, [](const Expr& u) { return u / INT8_MAX; })};
}

// Zero is among the steps, so that padding is exact.
Ranged asymmetric_steps(Builder& b, const Tensor& x, const Over& over) {
  const Tensor low = reduce(b, x, over, Op::min, {}, [](const Expr& least) { return min(least, 0); });
  const Tensor high = reduce(b, x, over, Op::max, {}, relu);
  const Tensor scales = binary(b, high, low, [](const Expr& u, const Expr& v) { return (u - v) / UINT8_MAX; });
  const Tensor gain = unary(b, scales, [](const Expr& u) { return steps_per_unit(u, 1); });
  const Tensor zero =
      binary(b, low, gain, [](const Expr& u, const Expr& factor) { return nearest_integer(INT8_MIN - u * factor); });
  const auto step = [&](const Index& i) {
    const Expr zero_point = read_broadcast(zero, i);
    const Expr stored = nearest_integer(x(i) * read_broadcast(gain, i) + cast(Scalar::f32, zero_point));
    return saturate(Scalar::i16, clamp(stored, INT8_MIN, INT8_MAX) - zero_point);
  };
  return {b.map(x.extents, step), scales};
}

Tensor stored_weights(Tensor weights) {
  require_type(weights, Scalar::i8, "quantized weights for a float input");
  if (weights.quantization && weights.quantization->zero_point != 0) {
    fail("weights for a float input must have a zero point of 0");
  }
  weights.quantization.reset();
  return weights;
}

// The channels of `sums` are last.
Tensor scaled_back(Builder& b, const Tensor& sums, const Tensor& input_scales, const std::vector<float>& weight_scales,
                   const Finish& finish) {
  const Tensor channel_scales = b.constant(
      Array::of_reals(Scalar::f32, {std::ssize(weight_scales)}, {weight_scales.begin(), weight_scales.end()}));
  if (finish.bias) {
    require_type(*finish.bias, Scalar::f32, "the bias");
    require_shape(*finish.bias, {sums.extents.back()}, "the bias");
  }
  return b.map(sums.extents, [&](const Index& i) {
    const Expr scale = read_broadcast(input_scales, i) * read_broadcast(channel_scales, i);
    const Expr product = cast(Scalar::f32, sums(i)) * scale;
    return limit(finish.bias ? product + read_broadcast(*finish.bias, i) : product, finish.activation);
  });
}

}  // namespace

Ranged quantize_by_range(Builder& b, const Tensor& x, const std::vector<size_t>& axes, Range range) {
  require_type(x, Scalar::f32, "the input");
  return range == Range::symmetric ? symmetric_steps(b, x, {axes}) : asymmetric_steps(b, x, {axes});
}

Tensor ranged_layer(Builder& b, const Ranged& x, const Tensor& weights, size_t weight_axis, const Finish& finish,
                    const Layer& layer) {
  const Tensor sums = layer(x.steps, stored_weights(weights), {});
  return scaled_back(b, sums, x.scales, scales_along(weights, weight_axis), finish);
}

Tensor dense(Builder& b, const Ranged& x, const Tensor& weights, const Finish& finish) {
  return ranged_layer(b, x, weights, 0, finish, [&](const Tensor& steps, const Tensor& stored, const Finish& plain) {
    return dense(b, steps, stored, plain);
  });
}

}  // namespace weir::ops

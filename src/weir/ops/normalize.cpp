#include "weir/ops/normalize.h"

#include "weir/ops/checks.h"
#include "weir/ops/reduce.h"

namespace weir::ops {
namespace {

// At most 0, so that its exponential cannot overflow.
Tensor below_maximum(Builder& b, const Tensor& x, const Over& over) {
  require_float(x);
  return binary(b, x, reduce(b, x, over, Op::max), binary_op<Op::sub>);
}

Tensor broadcast_into(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula) {
  require_broadcasts_to(y, x.shape);
  return binary(b, x, y, formula);
}

}  // namespace

Tensor softmax(Builder& b, const Tensor& x, const std::vector<size_t>& axes, double beta) {
  const Tensor e =
      unary(b, below_maximum(b, x, {axes}), [&](const Expr& u) { return apply(Op::exp, {scaled(u, beta)}); });
  return binary(b, e, reduce(b, e, {axes}, Op::add, {}, reciprocal), binary_op<Op::mul>);
}

Tensor log_softmax(Builder& b, const Tensor& x, const std::vector<size_t>& axes) {
  const Tensor lowered = below_maximum(b, x, {axes});
  const Tensor log_sum = reduce(b, lowered, {axes}, Op::add, unary_op<Op::exp>, unary_op<Op::log>);
  return binary(b, lowered, log_sum, binary_op<Op::sub>);
}

Tensor standardize(Builder& b, const Tensor& x, const std::vector<size_t>& axes, double epsilon, const Tensor& scale,
                   const std::optional<Tensor>& shift) {
  const Tensor deviation = binary(b, x, mean(b, x, {axes}), binary_op<Op::sub>);
  const Tensor factor = unary(b, mean(b, deviation, {axes}, square),
                              [&](const Expr& variance) { return reciprocal_sqrt(variance + epsilon); });
  const Tensor result = broadcast_into(b, binary(b, deviation, factor, binary_op<Op::mul>), scale, binary_op<Op::mul>);
  return shift ? broadcast_into(b, result, *shift, binary_op<Op::add>) : result;
}

Tensor batch_norm(Builder& b, const Tensor& x, size_t channel_axis, const BatchNorm& norm) {
  require_float(x);
  require_rank_at_least(x, channel_axis + 1, "the input");
  const Shape channels{x.shape[channel_axis]};
  for (const Tensor* parameter : {&norm.scale, &norm.shift, &norm.mean, &norm.variance}) {
    require_same_type(x, *parameter);
    require_shape(*parameter, channels, "each parameter");
  }
  const Tensor scale = b.map(
      channels, [&](const Index& c) { return norm.scale(c) / apply(Op::sqrt, {norm.variance(c) + norm.epsilon}); });
  const Tensor shift = b.map(channels, [&](const Index& c) { return norm.shift(c) - norm.mean(c) * scale(c); });
  return b.map(x.shape, [&](const Index& i) { return x(i) * scale({i[channel_axis]}) + shift({i[channel_axis]}); });
}

}  // namespace weir::ops

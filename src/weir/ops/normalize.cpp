#include "weir/ops/normalize.h"

#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"

namespace weir::ops {
namespace {

// At most 0, so that its exponential cannot overflow.
Tensor below_maximum(Builder& b, const Tensor& x, const Over& over) {
  require_float(x);
  return binary(b, x, reduce(b, x, over, Op::max), binary_op<Op::sub>);
}

Tensor broadcast_into(Builder& b, const Tensor& x, const Tensor& y, const Binary& formula) {
  require_broadcasts_to(b, y, x.extents);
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

Tensor running_log_sum_exp(Builder& b, const Tensor& x, size_t axis) {
  require_float(x);
  if (x.extents.product() == 0) return x;
  const Tensor steps = swap_axes(b, x, 0, axis);
  const Tensor nothing = filled(b, {steps.extents.begin() + 1, steps.extents.end()}, real(x.type, -HUGE_VAL));
  const auto add_as_logs = [](const Expr& u, const Expr& v) {
    const Expr gap = select(equal(u, v), 0, apply(Op::abs, {u - v}));  // Equal infinities have no difference.
    return max(u, v) + apply(Op::log1p, {apply(Op::exp, {-gap})});
  };
  const Tensors sums = b.scan(steps.extents[0], {nothing}, {steps}, [&](const Tensors& carried, const Tensors& slices) {
    return Tensors(2, binary(b, carried[0], slices[0], add_as_logs));
  });
  return swap_axes(b, sums[1], 0, axis);
}

Tensor reciprocal_rms(Builder& b, const Tensor& x, const std::vector<size_t>& axes, double epsilon) {
  require_float(x);
  return unary(b, mean(b, x, {axes}, square), [&](const Expr& power) { return reciprocal_sqrt(power + epsilon); });
}

Standardized standardize(Builder& b, const Tensor& x, const std::vector<size_t>& axes, double epsilon) {
  const Tensor centre = mean(b, x, {axes});
  const Tensor deviation = binary(b, x, centre, binary_op<Op::sub>);
  const Tensor factor = reciprocal_rms(b, deviation, axes, epsilon);
  return {binary(b, deviation, factor, binary_op<Op::mul>), centre, factor};
}

Tensor scale_and_shift(Builder& b, const Tensor& x, const Tensor& scale, const std::optional<Tensor>& shift) {
  const Tensor result = broadcast_into(b, x, scale, binary_op<Op::mul>);
  return shift ? broadcast_into(b, result, *shift, binary_op<Op::add>) : result;
}

Tensor local_response_norm(Builder& b, const Tensor& x, const LocalResponse& norm) {
  require_float(x);
  require_rank_at_least(x, norm.axis + 1, "the input");
  require_index(norm.before, 0, "the radius");
  require_index(norm.after, 0, "the radius");
  const auto neighbour = [&](Index i, const Index& r) {
    i[norm.axis] = i[norm.axis] + r[0] - norm.before;
    return square(select(within(i[norm.axis], 0, x.extents[norm.axis]), x(i), 0));
  };
  return b.reduce(x.extents, Op::add, {norm.before + 1 + norm.after}, neighbour,
                  [&](const Index& i, const Expr& total) {
                    return x(i) * apply(Op::pow, scaled(total, norm.factor) + norm.bias, -norm.power);
                  });
}

Tensor batch_norm(Builder& b, const Tensor& x, size_t channel_axis, const BatchNorm& norm) {
  require_float(x);
  require_rank_at_least(x, channel_axis + 1, "the input");
  const Extents channels{x.extents[channel_axis]};
  for (const Tensor* parameter : {&norm.scale, &norm.shift, &norm.mean, &norm.variance}) {
    require_same_type(x, *parameter);
    require_shape(b, *parameter, channels, "each parameter");
  }
  const Tensor scale = b.map(
      channels, [&](const Index& c) { return norm.scale(c) / apply(Op::sqrt, {norm.variance(c) + norm.epsilon}); });
  const Tensor shift = b.map(channels, [&](const Index& c) { return norm.shift(c) - norm.mean(c) * scale(c); });
  return b.map(x.extents, [&](const Index& i) { return x(i) * scale({i[channel_axis]}) + shift({i[channel_axis]}); });
}

}  // namespace weir::ops

#include "weir/ops/convolution.h"

#include "weir/ops/checks.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

int64_t count_groups(int64_t channels, const Image<int64_t>& kernel) {
  const int64_t groups = kernel.channel == 0 ? 0 : channels / kernel.channel;
  if (groups == 0 || groups * kernel.channel != channels || kernel.outer % groups != 0) {
    fail("weights with {} input and {} output channels do not suit an input with {}", kernel.channel, kernel.outer,
         channels);
  }
  return groups;
}

}  // namespace

Tensor convolution(Builder& b, const Tensor& x, const Tensor& weights, const Convolution& form, const Finish& finish) {
  require_rank_at_least(x, 3, "the input");
  require_rank(weights, x.rank(), "the weights");
  const Image<int64_t> kernel = as_image(weights.extents.fixed(), form.weight_layout);
  const Sliding sliding(b, x, kernel.spatial, form.window);
  const int64_t groups = count_groups(as_image(x.extents, form.window.layout).channel, kernel);
  const std::vector<size_t> axes = axes_from(0, x.rank());

  WeightedSum sum{.extents = sliding.output_shape(kernel.outer),
                  .channel_axis = as_image(axes, form.window.layout).channel,
                  .window = kernel.spatial};
  sum.window.push_back(kernel.channel);
  sum.input = [&](const Index& i, const Index& r, const Expr& zero) {
    const Expr group = groups == 1 ? Expr(0) : i[sum.channel_axis] / (kernel.outer / groups);
    return sliding.read(i, r, group * kernel.channel + r.back(), zero);
  };
  sum.weight = [&](const Expr& channel, const Index& r) {
    return weights(in_order<Expr>({channel, {r.begin(), r.end() - 1}, r.back()}, form.weight_layout));
  };

  return weighted_sum(b, sum, x, weights, as_image(axes, form.weight_layout).outer, finish);
}

}  // namespace weir::ops

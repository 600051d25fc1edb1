// What convolutions and dense layers share: a sum of inputs times weights, then a bias and an activation.
//
// In int8 the products are of stored values. The input's zero point z leaves the sum, since
//
//   sum((x - z) * w) + bias  =  sum(x * w) + (bias - z * sum(w))
//
// and so padding reads as z.
#pragma once

#include "weir/ops/fixed_point.h"

namespace weir::ops {

// What follows the sum.
struct Finish {
  std::optional<Tensor> bias;  // One for each output channel; i32 if the operands are int8.
  Limits activation;
  Affine output;  // if the operands are int8
};

struct WeightedSum {
  Shape shape;
  size_t channel_axis = 0;
  Shape window;
  std::function<Expr(const Index& i, const Index& r, const Expr& zero)> input;
  std::function<Expr(const Expr& channel, const Index& r)> weight;
};

Tensor float_weighted_sum(Builder& b, const WeightedSum& sum, const Finish& finish);

// `multipliers` take a sum to the output's scale: one for each channel, or one for all.
Tensor int8_weighted_sum(Builder& b, const WeightedSum& sum, Affine input, const std::vector<Multiplier>& multipliers,
                         const Finish& finish);

// Whether input and weights are both int8. Throws Error unless they are that or both floats.
bool are_int8(const Tensor& x, const Tensor& weights);

// input scale * weight scale / output scale, for the output channels along `axis` of the weights.
std::vector<Multiplier> channel_multipliers(Affine input, const Tensor& weights, size_t axis, Affine output);

}  // namespace weir::ops

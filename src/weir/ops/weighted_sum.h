// What convolutions and dense layers share: a sum of inputs times weights, then a bias and an activation.
//
// Quantized products are of stored values. The input's zero point z leaves the sum, since
//
//   sum((x - z) * w) + bias  =  sum(x * w) + (bias - z * sum(w))
//
// and so padding reads as z. Weights with a zero point, as in uint8 models, span nine bits. They stay bytes by moving
// an offset d out too, at the price of one more sum for each pixel:
//
//   sum(x * w)  =  sum(x * (w - d)) + d * sum(x)
#pragma once

#include "weir/ops/fixed_point.h"

namespace weir::ops {

// What follows the sum.
struct Finish {
  // One for each output channel. For quantized operands it is i32, or i64 if the input is int16.
  std::optional<Tensor> bias;
  Limits activation;

  // The rest is for quantized operands.
  Affine output;
  std::optional<Scalar> type;            // of the result, if that is not the input's
  std::optional<Multiplier> multiplier;  // if it is not input scale * weight scale / output scale, in double
};

struct WeightedSum {
  Extents extents;
  size_t channel_axis = 0;
  Extents window;
  std::function<Expr(const Index& i, const Index& r, const Expr& zero)> input;
  std::function<Expr(const Expr& channel, const Index& r)> weight;
};

// `sum` reads `x` and `weights`, whose output channels lie along `weight_axis`. They may be
//
//   floats of one type, or both i32
//   quantized: int8, uint8 or int16 inputs, with int8 or uint8 weights
//   those integers without a quantization, which give their i32 sum and take no bias or activation
Tensor weighted_sum(Builder& b, const WeightedSum& sum, const Tensor& x, const Tensor& weights, size_t weight_axis,
                    const Finish& finish);

// For two tensors with one scale each. Matrix products and uint8 convolutions in TFLite round the product of the scales
// to float.
Multiplier product_multiplier(const Tensor& x, const Tensor& y, Affine output);

}  // namespace weir::ops

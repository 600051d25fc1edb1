// TFLite's convolutions, matrix products, pools and reductions.
#include <cmath>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/convolution.h"
#include "weir/ops/matrix.h"
#include "weir/ops/normalize.h"
#include "weir/ops/pool.h"
#include "weir/ops/quantized_softmax.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

template <typename Options>
ops::Window window_of(const Options& options) {
  const bool same = options.padding == schema::Padding::SAME;
  if (!same && options.padding != schema::Padding::VALID) fail("its padding is neither SAME nor VALID");
  return {.strides = {options.stride_y, options.stride_x},
          .padding = same ? ops::Padding::same_more_after : ops::Padding::given};
}

ops::Finish finish_of(Node& node, schema::Activation activation) {
  ops::Finish finish{node.optional_input(2), limits_of(activation)};
  if (finish.bias) finish.bias = ops::reshape(node.builder, *finish.bias, {-1});
  if (node.is_quantized()) finish.output = node.output_affine();
  return finish;
}

template <typename Options, ops::Layout weight_layout>
Tensors convolution(Node& node) {
  const auto options = node.options<Options>();
  ops::Convolution form{window_of(options), weight_layout};
  form.window.dilations = {options.dilation_y, options.dilation_x};
  return {ops::convolution(node.builder, node.input(0), node.input(1), form, finish_of(node, options.activation))};
}

Tensors fully_connected(Node& node) {
  const auto options = node.options<schema::DenseOptionsT>();
  if (options.weights_format != 0) fail("shuffled weights are not supported");
  const Tensor& weights = node.input(1);
  ops::require_rank(weights, 2, "the weights");
  const Tensor x =
      options.keep_rank ? node.input(0) : ops::reshape(node.builder, node.input(0), {-1, weights.shape[1]});
  return {ops::dense(node.builder, x, weights, finish_of(node, options.activation))};
}

Tensors batch_matmul(Node& node) {
  const auto options = node.options<schema::BatchMatMulOptionsT>();
  return {ops::matrix_product(node.builder, node.input(0), node.input(1), {options.transpose_x, options.transpose_y})};
}

template <auto pool>
Tensors pooling(Node& node) {
  const auto options = node.options<schema::PoolOptionsT>();
  // The reference kernels do not rescale, and apply the activation at the output's quantization.
  const Tensor x = node.is_quantized() ? ops::with_affine(node.input(0), node.output_affine()) : node.input(0);
  return {pool(node.builder, x, {{options.height, options.width}, window_of(options), limits_of(options.activation)})};
}

Tensors softmax(Node& node) {
  const float beta = node.options<schema::SoftmaxOptionsT>().beta;
  const Tensor& x = node.input(0);
  if (!node.is_quantized()) return {ops::softmax(node.builder, x, {ops::axis_in(-1, x.rank())}, beta)};
  const ops::Affine output = node.output_affine();
  if (output.zero_point != ops::kProbability.zero_point ||
      std::abs(output.scale / ops::kProbability.scale - 1) > 1e-3) {
    fail("a quantized result must be int8 with a scale of 1/256 and a zero point of -128");
  }
  return {ops::quantized_softmax(node.builder, x, beta)};
}

Tensors log_softmax(Node& node) {
  return {ops::log_softmax(node.builder, node.input(0), {ops::axis_in(-1, node.input(0).rank())})};
}

ops::Over reduced_axes(Node& node) {
  return {ops::axes_in(node.integers_input(1), node.input(0).rank()),
          node.options<schema::ReducerOptionsT>().keep_rank};
}

Tensors mean(Node& node) {
  if (!node.is_quantized()) return {ops::mean(node.builder, node.input(0), reduced_axes(node))};
  return {ops::quantized_mean(node.builder, node.input(0), reduced_axes(node), node.output_affine())};
}

template <Op combine>
Tensors reduce(Node& node) {
  return {ops::reduce(node.builder, node.input(0), reduced_axes(node), combine)};
}

Tensors sum(Node& node) { return {ops::reduce(node.builder, node.plain_input(0), reduced_axes(node), Op::add)}; }
Tensors product(Node& node) { return {ops::product(node.builder, node.plain_input(0), reduced_axes(node))}; }

template <Op combine>
Tensors index_of_extreme(Node& node) {
  const size_t axis = ops::axis_in(node.integer_input(1), node.input(0).rank());
  return {ops::index_of_extreme(node.builder, node.input(0),
                                {.combine = combine, .axis = axis, .keep = false, .type = node.output_type()})};
}

constexpr Operator kOperators[] = {
    {"ARG_MAX", index_of_extreme<Op::max>},
    {"ARG_MIN", index_of_extreme<Op::min>},
    {"AVERAGE_POOL_2D", pooling<ops::average_pool>},
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", convolution<schema::ConvOptionsT, ops::Layout::channels_last>},
    {"DEPTHWISE_CONV_2D", convolution<schema::DepthwiseOptionsT, ops::Layout::outer_last>},
    {"FULLY_CONNECTED", fully_connected},
    {"LOG_SOFTMAX", log_softmax},
    {"MAX_POOL_2D", pooling<ops::max_pool>},
    {"MEAN", mean},
    {"REDUCE_MAX", reduce<Op::max>},
    {"REDUCE_MIN", reduce<Op::min>},
    {"REDUCE_PROD", product},
    {"SOFTMAX", softmax},
    {"SUM", sum},
};

}  // namespace

std::span<const Operator> layer_operators() { return kOperators; }

}  // namespace weir::tflite

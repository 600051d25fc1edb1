// TFLite's convolutions, matrix products and pools.
#include <algorithm>
#include <utility>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/dynamic_range.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/matrix.h"
#include "weir/ops/pool.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/transposed_convolution.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

ops::Padding padding_of(schema::Padding padding) {
  const bool same = padding == schema::Padding::SAME;
  if (!same && padding != schema::Padding::VALID) fail("its padding is neither SAME nor VALID");
  return same ? ops::Padding::same_more_after : ops::Padding::given;
}

template <typename Options>
ops::Window window_of(const Options& options) {
  ops::Window window{.strides = {options.stride_y, options.stride_x}, .padding = padding_of(options.padding)};
  if constexpr (requires { options.dilation_y; }) window.dilations = {options.dilation_y, options.dilation_x};
  if constexpr (requires { options.stride_z; }) {
    window.strides.insert(window.strides.begin(), options.stride_z);
    window.dilations.insert(window.dilations.begin(), options.dilation_z);
  }
  return window;
}

// A layer's operands, and how it quantizes a float input if its weights are int8.
struct Weighted {
  Tensor x;
  Tensor weights;
  size_t weight_axis = 0;
  std::optional<Tensor> bias;
  schema::Activation activation = schema::Activation::NONE;
  ops::Range range = ops::Range::asymmetric;
  size_t first_ranged_axis = 1;
};

// An int16 layer sums and rounds in the type of its bias. Its options may name that type, with a bias or without.
template <typename Options>
Weighted operands_of(Node& node, const Options& options, const Tensor& x, const Tensor& weights, size_t bias_position) {
  std::optional<Tensor> bias = node.optional_input(bias_position);
  if constexpr (requires { options.bias_type; }) {
    if (x.type == Scalar::i16 && options.bias_type != schema::TensorType::FLOAT32) {
      const bool narrow = options.bias_type == schema::TensorType::INT32;
      if (!narrow && options.bias_type != schema::TensorType::INT64) fail("quantized_bias_type is not int32 or int64");
      if (bias) ops::require_type(*bias, narrow ? Scalar::i32 : Scalar::i64, "with this quantized_bias_type, the bias");
      ops::require_rank_at_least(weights, 1, "the weights");
      if (!bias && narrow) bias = ops::filled(node.builder, {weights.extents[0]}, 0);
    }
  }
  return {x, weights, 0, bias, options.activation};
}

Tensors build_layer(Node& node, const Weighted& operands, const ops::Layer& layer) {
  const Tensor& x = operands.x;
  ops::Finish finish{operands.bias, limits_of(operands.activation)};
  if (finish.bias) finish.bias = ops::reshape(node.builder, *finish.bias, {-1});
  if (is_float(x.type) && !is_float(operands.weights.type)) {
    const ops::Ranged ranged =
        ops::quantize_by_range(node.builder, x, ops::axes_from(operands.first_ranged_axis, x.rank()), operands.range);
    return {ops::ranged_layer(node.builder, ranged, operands.weights, operands.weight_axis, finish, layer)};
  }
  if (ops::is_quantized_type(x.type)) {
    finish.output = node.output_affine();
    finish.type = node.output_type();
    ops::require_quantized_type(node.output_type());
    if (operands.weights.type == Scalar::u8) finish.multiplier = product_multiplier(x, operands.weights, finish.output);
  }
  return {layer(x, operands.weights, finish)};
}

Tensors convolve(Node& node, const Weighted& operands, const ops::Convolution& form) {
  return build_layer(node, operands, [&](const Tensor& x, const Tensor& weights, const ops::Finish& finish) {
    return ops::convolution(node.builder, x, weights, form, finish);
  });
}

// Weights with one scale have a float input quantized symmetrically.
Tensors convolution(Node& node) {
  const auto options = node.options<schema::ConvOptionsT>();
  Weighted operands = operands_of(node, options, node.input(0), node.input(1), 2);
  if (const auto& quantization = operands.weights.quantization) {
    const std::vector<float>& scales = quantization->scales;
    if (std::ranges::min(scales) == std::ranges::max(scales)) operands.range = ops::Range::symmetric;
  }
  return convolve(node, operands, {window_of(options)});
}

Tensors depthwise_convolution(Node& node) {
  const auto options = node.options<schema::DepthwiseOptionsT>();
  return convolve(node, {node.input(0), node.input(1), 3, node.optional_input(2), options.activation},
                  {window_of(options), ops::Layout::outer_last});
}

Tensors convolution_3d(Node& node) {
  const auto options = node.options<schema::Conv3DOptionsT>();
  const Tensor weights = ops::transpose(node.builder, node.plain_input(1), {4, 0, 1, 2, 3});
  return convolve(node, {node.input(0), weights, 0, node.optional_input(2), options.activation}, {window_of(options)});
}

Tensors spread(Node& node, const Weighted& operands, const ops::TransposedConvolution& form) {
  return build_layer(node, operands, [&](const Tensor& x, const Tensor& weights, const ops::Finish& finish) {
    return ops::transposed_convolution(node.builder, x, weights, form, finish);
  });
}

// The first input is the result's shape, which settles the padding.
template <typename Options>
Tensors spread_to_shape(Node& node, const Options& options, const Tensor& weights) {
  const Tensor& x = node.input(2);
  ops::require_rank_at_least(x, 4, "the input");
  ops::require_shape(node.input(0), {x.rank()}, "the result's shape");
  const Extents shape = node.extents_input(0);
  ops::TransposedConvolution form{.window = window_of(options), .output = {shape.begin() + 1, shape.end() - 1}};
  form.window.padding = ops::Padding::same_more_after;
  return spread(node, operands_of(node, options, x, weights, 3), form);
}

Tensors transposed_convolution(Node& node) {
  return spread_to_shape(node, node.options<schema::TransposeConvOptionsT>(), node.input(1));
}

Tensors transposed_convolution_3d(Node& node) {
  const Tensor weights = ops::transpose(node.builder, node.plain_input(1), {3, 0, 1, 2, 4});
  return spread_to_shape(node, node.options<schema::Conv3DOptionsT>(), weights);
}

// MediaPipe's. Its options are three words: the padding, counted from 1, and the strides of columns and rows.
Tensors mediapipe_transposed_convolution(Node& node) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(node.stored.custom_options));
  if (bytes.size() < 12) fail("its options are cut off");
  const Shape words = Array(Scalar::i32, {3}, {bytes.begin(), bytes.begin() + 12}).integers();
  const ops::Window window{.strides = {words[2], words[1]},
                           .padding = padding_of(static_cast<schema::Padding>(words[0] - 1))};
  return spread(node, {node.plain_input(0), node.plain_input(1), 0, node.input(2)}, {window});
}

// `x` has the summed axis last.
Tensors dense_layer(Node& node, Weighted operands, bool asymmetric) {
  ops::require_rank_at_least(operands.x, 1, "the input");
  operands.range = asymmetric ? ops::Range::asymmetric : ops::Range::symmetric;
  operands.first_ranged_axis = operands.x.rank() - 1;
  return build_layer(node, operands, [&](const Tensor& x, const Tensor& weights, const ops::Finish& finish) {
    return ops::dense(node.builder, x, weights, finish);
  });
}

Tensors fully_connected(Node& node) {
  const auto options = node.options<schema::DenseOptionsT>();
  if (options.weights_format != 0) fail("shuffled weights are not supported");
  const Tensor& weights = node.input(1);
  ops::require_rank(weights, 2, "the weights");
  const Tensor x =
      options.keep_rank ? node.input(0) : ops::reshape(node.builder, node.input(0), {-1, weights.extents[1]});
  return dense_layer(node, operands_of(node, options, x, weights, 2), options.asymmetric_inputs);
}

Tensor with_matrices_transposed(Builder& b, const Tensor& x) {
  ops::require_rank_at_least(x, 2, "an operand");
  return ops::swap_axes(b, x, x.rank() - 2, x.rank() - 1);
}

// Each of a stack of matrices as a dense layer's weights. Both operands have the summed axis last, and are integers.
Tensor stacked_dense(Builder& b, const Tensor& x, const Tensor& weights) {
  const Tensor rows = ops::unsqueeze(b, x, {-2});
  const Tensor columns = ops::unsqueeze(b, weights, {-3});
  const Extent length =
      b.agree(x.extents.back(), weights.extents.back(), "its operands differ in the length of the summed axis");
  Extents shape = ops::broadcast_shapes(b, rows.extents, columns.extents);
  shape.pop_back();
  return b.reduce(shape, Op::add, {length}, [&](Index i, const Index& r) {
    i.push_back(r[0]);
    return cast(Scalar::i32, ops::read_broadcast(rows, i)) * cast(Scalar::i32, ops::read_broadcast(columns, i));
  });
}

// With one matrix of quantized weights on the right, it is a dense layer.
Tensors batch_matmul(Node& node) {
  const auto options = node.options<schema::BatchMatMulOptionsT>();
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  const Tensor& y = node.input(1);
  if (y.type == Scalar::i8 && (is_float(x.type) || (y.data && y.rank() == 2))) {
    ops::require_rank_at_least(x, 2, "an operand");
    ops::require_rank_at_least(y, 2, "an operand");
    Weighted operands{options.transpose_x ? with_matrices_transposed(b, x) : x,
                      options.transpose_y ? y : with_matrices_transposed(b, y), y.rank() - 2};
    if (y.rank() == 2) return dense_layer(node, operands, options.asymmetric_inputs);
    operands.range = options.asymmetric_inputs ? ops::Range::asymmetric : ops::Range::symmetric;
    operands.first_ranged_axis = x.rank() - 1;
    return build_layer(node, operands, [&](const Tensor& steps, const Tensor& weights, const ops::Finish&) {
      return stacked_dense(b, steps, weights);
    });
  }
  ops::MatrixProduct form{options.transpose_x, options.transpose_y};
  if (node.is_quantized()) form.output = node.output_affine();
  return {ops::matrix_product(b, x, y, form)};
}

ops::Pool pool_of(Node& node) {
  const auto options = node.options<schema::PoolOptionsT>();
  return {{options.height, options.width}, window_of(options), limits_of(options.activation)};
}

// The reference kernels do not rescale, and apply the activation at the output's quantization.
template <auto pool>
Tensors pooling(Node& node) {
  const Tensor x = node.is_quantized() ? ops::with_affine(node.input(0), node.output_affine()) : node.input(0);
  return {pool(node.builder, x, pool_of(node))};
}

Tensors l2_pool(Node& node) {
  ops::require_float(node.input(0));
  ops::Pool pool = pool_of(node);
  const ops::Limits limits = std::exchange(pool.activation, {});
  const Tensor mean = ops::average_pool(node.builder, ops::unary(node.builder, node.input(0), ops::square), pool);
  return {ops::unary(node.builder, mean, [&](const Expr& u) { return ops::limit(apply(Op::sqrt, {u}), limits); })};
}

constexpr Operator kLayerOperators[] = {
    {"AVERAGE_POOL_2D", pooling<ops::average_pool>},
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", convolution},
    {"CONV_3D", convolution_3d},
    {"CONV_3D_TRANSPOSE", transposed_convolution_3d},
    {"Convolution2DTransposeBias", mediapipe_transposed_convolution},
    {"DEPTHWISE_CONV_2D", depthwise_convolution},
    {"FULLY_CONNECTED", fully_connected},
    {"L2_POOL_2D", l2_pool},
    {"MAX_POOL_2D", pooling<ops::max_pool>},
    {"TRANSPOSE_CONV", transposed_convolution},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace weir::tflite

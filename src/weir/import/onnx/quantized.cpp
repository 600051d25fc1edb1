// ONNX's quantized operators, and those of onnxruntime that its quantizer writes. Each is a float operator of the other
// tables, between the dequantizers of its operands and the quantizer of its result.
#include "weir/import/onnx/operators.h"
#include "weir/ops/block_quantization.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/gather.h"
#include "weir/ops/linear_quantization.h"
#include "weir/ops/rearrange.h"

namespace weir::onnx {
namespace {

// Where a vector of scales or zero points lies in the operands of a product or a convolution.
constexpr ops::Spread kByRow{-2};
constexpr ops::Spread kByColumn{-1};
constexpr ops::Spread kByFilter{0};

// A standard operator on other inputs, with the node's attributes that nothing has asked for.
Tensor as_operator(Node& node, const std::string& op, const OptionalTensors& inputs) {
  return standard_operator(node, op, inputs, node.take_attributes());
}

// Inputs k and k + 1 are a scale and a zero point.
ops::LinearQuantization quantization_at(Node& node, size_t k, ops::Spread spread = {}) {
  ops::require_float(ops::widened(node.builder, node.input(k)));
  return {node.input(k), node.optional_input(k + 1), spread};
}

// Input k, with the scale and zero point that follow it.
Tensor real_input(Node& node, size_t k, ops::Spread spread = {}) {
  return ops::dequantize_linear(node.builder, node.input(k), quantization_at(node, k + 1, spread));
}

// Without a zero point to tell the result's type, it is the first input's.
Tensors quantized_result(Node& node, const Tensor& real, size_t k) {
  const Scalar type = node.input(node.has_input(k + 1) ? k + 1 : 0).type;
  return {ops::quantize_linear(node.builder, real, type, quantization_at(node, k))};
}

ops::Spread spread_of(Node& node) { return {node.integer("axis", 1), node.integer("block_size", 0)}; }

Scalar output_type_of(Node& node, Scalar fallback) {
  const int64_t declared = node.integer("output_dtype", 0);
  return declared == 0 ? fallback : scalar_of(declared);
}

Tensors quantize_linear(Node& node) {
  node.ignore({"saturate"});  // It concerns 8-bit floats.
  if (const int64_t precision = node.integer("precision", 0); precision != 0 && scalar_of(precision) != Scalar::f32) {
    fail("a precision of {} is not supported", numpy_name(scalar_of(precision)));
  }
  const Scalar type = output_type_of(node, node.has_input(2) ? node.input(2).type : Scalar::u8);
  return {ops::quantize_linear(node.builder, node.input(0), type, quantization_at(node, 1, spread_of(node)))};
}

Tensors dequantize_linear(Node& node) {
  return {ops::cast_to(node.builder, real_input(node, 0, spread_of(node)), output_type_of(node, node.input(1).type))};
}

Tensors dynamic_quantize_linear(Node& node) {
  const ops::LinearQuantization found = ops::quantization_for_range(node.builder, node.input(0));
  Tensors results{ops::quantize_linear(node.builder, node.input(0), Scalar::u8, found), found.scale};
  if (found.zero_point) results.push_back(*found.zero_point);
  return results;
}

Tensor integer_input(Node& node, size_t k, ops::Spread spread = {}) {
  return ops::steps_from_zero(node.builder, node.input(k), node.optional_input(k + 2), spread);
}

Tensors conv_integer(Node& node) {
  return {as_operator(node, "Conv", {integer_input(node, 0), integer_input(node, 1, kByFilter)})};
}

Tensors matmul_integer(Node& node) {
  return {as_operator(node, "MatMul", {integer_input(node, 0, kByRow), integer_input(node, 1, kByColumn)})};
}

// An int32 bias counts steps of the product of two scales, which are inputs 1 and 4.
std::optional<Tensor> real_bias(Node& node, size_t k) {
  if (!node.has_input(k)) return std::nullopt;
  ops::require_type(node.input(k), Scalar::i32, "the bias");
  const auto product = ops::binary_op<Op::mul>;
  const Tensor step = ops::binary(node.builder, node.input(1), node.input(4), product);
  return ops::binary(node.builder, ops::cast_to(node.builder, node.input(k), Scalar::f32), step, product);
}

// onnxruntime's operators on images may have the channels last. `layer` takes and gives them first.
Tensors quantized_image_layer(Node& node, size_t result_scale, const std::function<Tensor(const Tensor&)>& layer) {
  const Tensor x = real_input(node, 0);
  if (!node.flag("channels_last")) return quantized_result(node, layer(x), result_scale);
  ops::require_rank_at_least(x, 3, "the input");
  const std::vector<size_t> all = ops::axes_from(0, x.rank());
  const std::vector<int64_t> axes(all.begin(), all.end());
  const auto reordered = [&](const Tensor& image, ops::Layout from, ops::Layout to) {
    return ops::transpose(node.builder, image, ops::in_order(ops::as_image(axes, from), to));
  };
  const Tensor result = layer(reordered(x, ops::Layout::channels_last, ops::Layout::channels_first));
  return {reordered(quantized_result(node, result, result_scale)[0], ops::Layout::channels_first,
                    ops::Layout::channels_last)};
}

Tensors qlinear_conv(Node& node) {
  return quantized_image_layer(node, 6, [&](const Tensor& x) {
    return as_operator(node, "Conv", {x, real_input(node, 3, kByFilter), real_bias(node, 8)});
  });
}

Tensors qlinear_pool(Node& node, const std::string& op) {
  return quantized_image_layer(node, 3, [&](const Tensor& x) { return as_operator(node, op, {x}); });
}

Tensors qlinear_matmul(Node& node) {
  const Tensor product = as_operator(node, "MatMul", {real_input(node, 0, kByRow), real_input(node, 3, kByColumn)});
  return quantized_result(node, product, 6);
}

// alpha scales the bias too.
Tensors qgemm(Node& node) {
  const bool transposed = node.flag("transB");
  const double alpha = node.real("alpha", 1);
  const OptionalTensors inputs{real_input(node, 0), real_input(node, 3, transposed ? kByRow : kByColumn),
                               real_bias(node, 6)};
  const Attributes attributes{
      {"transA", node.integer("transA", 0)}, {"transB", int64_t{transposed}}, {"alpha", alpha}, {"beta", alpha}};
  const Tensor product = standard_operator(node, "Gemm", inputs, attributes);
  return node.has_input(7) ? quantized_result(node, product, 7) : Tensors{product};
}

Tensors qlinear_unary(Node& node, const std::string& op) {
  return quantized_result(node, as_operator(node, op, {real_input(node, 0)}), 3);
}

Tensors qlinear_binary(Node& node, const std::string& op) {
  return quantized_result(node, as_operator(node, op, {real_input(node, 0), real_input(node, 3)}), 6);
}

// Unlike Softmax's, its default axis is the last in every version.
Tensors qlinear_softmax(Node& node) {
  const Tensor real = standard_operator(node, "Softmax", {real_input(node, 0)}, {{"axis", node.integer("axis", -1)}},
                                        node.integer("opset"));
  return quantized_result(node, real, 3);
}

Tensors qlinear_concat(Node& node) {
  OptionalTensors pieces;
  for (size_t k = 2; node.has_input(k); k += 3) pieces.emplace_back(real_input(node, k));
  return quantized_result(node, as_operator(node, "Concat", pieces), 0);
}

Tensors qlinear_where(Node& node) {
  return quantized_result(node, ops::where(node.builder, node.input(0), real_input(node, 1), real_input(node, 4)), 7);
}

// x times the weights in input 1, whose scale and zero point are given, plus a float bias.
Tensors real_product(Node& node, const Tensor& x, const ops::LinearQuantization& weights, size_t bias) {
  const Tensor product = as_operator(node, "MatMul", {x, ops::dequantize_linear(node.builder, node.input(1), weights)});
  return {node.has_input(bias) ? as_operator(node, "Add", {product, node.input(bias)}) : product};
}

Tensors matmul_integer_to_float(Node& node) {
  const Tensor x = ops::dequantize_linear(node.builder, node.input(0), {node.input(2), node.optional_input(4), kByRow});
  return real_product(node, x, {node.input(3), node.optional_input(5), kByColumn}, 6);
}

Tensors dynamic_quantize_matmul(Node& node) {
  return real_product(node, ops::through_bytes(node.builder, node.input(0)), quantization_at(node, 2, kByColumn), 4);
}

// Zero points for blocks of the shape, packed like the weights in input k. Without it they are halfway up the codes.
Tensor packed_zero_points(Node& node, size_t k, const Shape& blocks, int64_t bits) {
  if (!node.has_input(k)) return node.builder.constant(Array::of_integers(Scalar::u8, {}, {1 << (bits - 1)}));
  return ops::bit_fields(node.builder, node.input(k), {.counts = blocks, .bits = bits, .padded_rows = true});
}

Tensors matmul_n_bits(Node& node) {
  Builder& b = node.builder;
  node.require_zero("weight_prepacked");
  if (node.has_input(4)) fail("g_idx is not supported");
  const int64_t bits = node.integer("bits", 4);
  const Shape shape{node.integer("N"), node.integer("K")};
  const int64_t block = node.integer("block_size");
  for (const int64_t size : {shape[0], shape[1], block}) ops::require_index(size, 1, "each of N, K and block_size");
  const Shape blocks{shape[0], ceil_div(shape[1], block)};
  const Tensor codes = ops::bit_fields(b, node.input(1), {.counts = shape, .bits = bits, .padded_rows = true});
  const Tensor weights = ops::dequantize_linear(
      b, codes, {ops::reshape(b, node.input(2), blocks), packed_zero_points(node, 3, blocks, bits), {1, block}});

  constexpr int64_t kAllowsInt8 = 4;
  Tensor x = ops::widened(b, node.input(0));
  ops::require_rank_at_least(x, 1, "the input");
  const bool suits_integers = shape[0] > 1 && x.extents.back() == shape[1] && shape[1] % block == 0;
  if (node.integer("accuracy_level", 0) == kAllowsInt8 && suits_integers) x = ops::through_blocks(b, x, block);
  Tensor product = as_operator(node, "MatMul", {x, ops::transpose(b, weights, {1, 0})});
  if (node.has_input(5)) product = as_operator(node, "Add", {product, ops::widened(b, node.input(5))});
  return {ops::cast_to(b, product, node.input(0).type)};
}

// Unlike Gather, it gives zeros for an index that is outside the axis.
Tensors gather_block_quantized(Node& node) {
  Builder& b = node.builder;
  Tensor codes = node.input(0);
  ops::require_rank_at_least(codes, 1, "the data");
  ops::require_rank(node.input(2), codes.rank(), "the scales");
  ops::LinearQuantization quantization{
      node.input(2), {}, {node.integer("quantize_axis", 1), node.integer("block_size", 128)}};
  const int64_t bits = node.integer("bits", 4);
  if (node.flag(kUnpacked)) {
    quantization.zero_point = node.optional_input(3);
  } else {
    Shape shape = codes.extents.fixed();
    shape.back() *= 8 / std::max<int64_t>(bits, 1);
    codes = ops::bit_fields(b, codes, {shape, bits});
    quantization.zero_point = packed_zero_points(node, 3, quantization.scale.extents.fixed(), bits);
  }
  const Tensor table = ops::dequantize_linear(b, codes, quantization);
  const Tensor& indices = node.input(1);
  ops::require_integer(indices, "the indices");
  const size_t axis = ops::axis_in(node.integer("gather_axis", 0), table.rank());
  const int64_t count = table.extents[axis];
  const Tensor rows = ops::gather(
      b, table, axis, ops::unary(b, indices, [&](const Expr& index) { return ops::position_in(index, count); }));
  return {b.map(rows.extents, [&](const Index& i) {
    const auto first = i.begin() + static_cast<ptrdiff_t>(axis);
    const Expr index = saturate(Scalar::i32, indices({first, first + static_cast<ptrdiff_t>(indices.rank())}));
    return cast(quantization.scale.type, select(within(index, -count, count), rows(i), 0));
  })};
}

constexpr Operator kQuantizedOperators[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, Halves::stored},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear, Halves::stored},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {kGatherBlocks, gather_block_quantized, Halves::stored},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.MatMulNBits", matmul_n_bits, Halves::stored},
    {"com.microsoft.QGemm", qgemm},
    {"com.microsoft.QLinearAdd", [](Node& node) { return qlinear_binary(node, "Add"); }},
    {"com.microsoft.QLinearAveragePool", [](Node& node) { return qlinear_pool(node, "AveragePool"); }},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QLinearGlobalAveragePool", [](Node& node) { return qlinear_pool(node, "GlobalAveragePool"); }},
    {"com.microsoft.QLinearLeakyRelu", [](Node& node) { return qlinear_unary(node, "LeakyRelu"); }},
    {"com.microsoft.QLinearMul", [](Node& node) { return qlinear_binary(node, "Mul"); }},
    {"com.microsoft.QLinearSigmoid", [](Node& node) { return qlinear_unary(node, "Sigmoid"); }},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QLinearWhere", qlinear_where},
    {"com.microsoft.QuantizeLinear", quantize_linear},
};

}  // namespace

std::span<const Operator> quantized_operators() { return kQuantizedOperators; }

}  // namespace weir::onnx

// TFLite's arithmetic, activations and conversions.
#include "weir/ops/elementwise.h"

#include <cmath>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/lookup.h"
#include "weir/ops/quantized.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

using ops::binary_op;
using ops::unary_op;

template <Expr (*formula)(const Expr&)>
Tensors unary(Node& node) {
  return {ops::unary(node.builder, node.plain_input(0), formula)};
}

template <Expr (*formula)(const Expr&)>
Tensors real_unary(Node& node) {
  ops::require_float(node.input(0));
  return unary<formula>(node);
}

// An int8 table holds `exact`, which rounds as the reference kernel's function does.
template <Expr (*formula)(const Expr&), float (*exact)(float)>
Tensors tabulated(Node& node) {
  if (!node.is_quantized()) return real_unary<formula>(node);
  return {ops::lookup_real(node.builder, node.input(0), node.output_affine(), exact)};
}

float exact_logistic(float x) { return 1 / (1 + std::exp(-x)); }
float exact_tanh(float x) { return std::tanh(x); }
float exact_exp(float x) { return std::exp(x); }
float exact_elu(float x) { return x < 0 ? std::expm1(x) : x; }
Expr elu(const Expr& x) { return ops::elu(x, 1); }

template <Expr (*formula)(const Expr&, const Expr&)>
Tensors binary(Node& node) {
  return {ops::binary(node.builder, node.plain_input(0), node.plain_input(1), formula)};
}

Tensors activated(Node& node, const ops::Binary& formula, schema::Activation activation) {
  const ops::Limits limits = limits_of(activation);
  return {ops::binary(node.builder, node.plain_input(0), node.plain_input(1),
                      [&](const Expr& x, const Expr& y) { return ops::limit(formula(x, y), limits); })};
}

template <typename Options, Op op, auto quantized>
Tensors arithmetic(Node& node) {
  const schema::Activation activation = node.options<Options>().activation;
  if (!node.is_quantized()) return activated(node, binary_op<op>, activation);
  return {quantized(node.builder, node.input(0), node.input(1), node.output_affine(), limits_of(activation))};
}

Tensors divide(Node& node) { return activated(node, ops::divide, node.options<schema::DivOptionsT>().activation); }

// Stored values compare as the real ones do if they share a quantization.
template <Op op>
Tensors extremum(Node& node) {
  if (node.input(0).quantization != node.input(1).quantization) {
    fail("operands with different quantizations are not supported");
  }
  return {ops::binary(node.builder, node.input(0), node.input(1), binary_op<op>)};
}

template <schema::Activation activation>
Tensors clip(Node& node) {
  const ops::Limits limits = limits_of(activation);
  if (node.is_quantized()) return {ops::quantized_limit(node.builder, node.input(0), node.output_affine(), limits)};
  return {ops::unary(node.builder, node.input(0), [&](const Expr& x) { return ops::limit(x, limits); })};
}

Tensors leaky_relu(Node& node) {
  const float slope = node.options<schema::LeakyReluOptionsT>().slope;
  const Tensor& x = node.input(0);
  if (node.is_quantized()) return {ops::lookup_leaky_relu(node.builder, x, node.output_affine(), slope)};
  ops::require_float(x);
  return {ops::unary(node.builder, x, [&](const Expr& u) { return ops::leaky_relu(u, real(x.type, slope)); })};
}

Tensors prelu(Node& node) {
  if (!node.is_quantized()) return binary<ops::leaky_relu>(node);
  return {ops::quantized_prelu(node.builder, node.input(0), node.input(1), node.output_affine())};
}

Tensors hard_swish(Node& node) {
  if (!node.is_quantized()) return real_unary<ops::hard_swish>(node);
  return {ops::lookup_hard_swish(node.builder, node.input(0), node.output_affine())};
}

Tensors gelu(Node& node) {
  const bool approximate = node.options<schema::GeluOptionsT>().approximate;
  return approximate ? real_unary<ops::gelu_by_tanh>(node) : real_unary<ops::gelu>(node);
}

Tensors quantize(Node& node) {
  return {ops::quantize(node.builder, node.input(0), node.output_type(), node.output_affine())};
}

// A float16 constant has been widened already.
Tensors dequantize(Node& node) {
  const Tensor& x = node.input(0);
  return {x.type == Scalar::f32 ? x : ops::dequantize(node.builder, x)};
}

Tensors convert(Node& node) { return {ops::cast_to(node.builder, node.input(0), node.output_type())}; }

Tensors choose(Node& node) {
  return {ops::where(node.builder, node.input(0), node.plain_input(1), node.plain_input(2))};
}

constexpr Operator kOperators[] = {
    {"ABS", unary<unary_op<Op::abs>>},
    {"ADD", arithmetic<schema::AddOptionsT, Op::add, ops::quantized_add>},
    {"CAST", convert},
    {"CEIL", real_unary<unary_op<Op::ceil>>},
    {"DEQUANTIZE", dequantize},
    {"DIV", divide},
    {"ELU", tabulated<elu, exact_elu>},
    {"EQUAL", binary<binary_op<Op::equal>>},
    {"EXP", tabulated<unary_op<Op::exp>, exact_exp>},
    {"FLOOR", real_unary<unary_op<Op::floor>>},
    {"GELU", gelu},
    {"GREATER", binary<ops::greater>},
    {"GREATER_EQUAL", binary<ops::greater_equal>},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"LESS", binary<binary_op<Op::less>>},
    {"LESS_EQUAL", binary<binary_op<Op::less_equal>>},
    {"LOG", real_unary<unary_op<Op::log>>},
    {"LOGISTIC", tabulated<ops::sigmoid, exact_logistic>},
    {"MAXIMUM", extremum<Op::max>},
    {"MINIMUM", extremum<Op::min>},
    {"MUL", arithmetic<schema::MulOptionsT, Op::mul, ops::quantized_multiply>},
    {"NEG", unary<unary_op<Op::negate>>},
    {"NOT_EQUAL", binary<binary_op<Op::not_equal>>},
    {"POW", binary<ops::power>},
    {"PRELU", prelu},
    {"QUANTIZE", quantize},
    {"RELU", clip<schema::Activation::RELU>},
    {"RELU6", clip<schema::Activation::RELU6>},
    {"RELU_N1_TO_1", clip<schema::Activation::RELU_N1_TO_1>},
    {"ROUND", real_unary<unary_op<Op::round>>},
    {"RSQRT", real_unary<ops::reciprocal_sqrt>},
    {"SELECT_V2", choose},
    {"SQRT", real_unary<unary_op<Op::sqrt>>},
    {"SQUARE", unary<ops::square>},
    {"SQUARED_DIFFERENCE", binary<ops::squared_difference>},
    {"SUB", arithmetic<schema::SubOptionsT, Op::sub, ops::quantized_subtract>},
    {"TANH", tabulated<unary_op<Op::tanh>, exact_tanh>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kOperators; }

}  // namespace weir::tflite

// ONNX's activations.
#include <cfloat>

#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"

namespace weir::onnx {
namespace {

Tensors activated(Node& node, const ops::Unary& formula) {
  ops::require_float(node.input(0));
  return {ops::unary(node.builder, node.input(0), formula)};
}

template <Expr (*formula)(const Expr&)>
Tensors activation(Node& node) {
  return activated(node, formula);
}

Tensors relu(Node& node) { return {ops::unary(node.builder, node.input(0), ops::relu)}; }
Tensors prelu(Node& node) { return {ops::binary(node.builder, node.input(0), node.input(1), ops::leaky_relu)}; }

Tensors clip(Node& node) {
  if (node.opset < 11) {
    const ops::Limits limits{node.real("min", -FLT_MAX), node.real("max", FLT_MAX)};
    return activated(node, [&](const Expr& x) { return ops::limit(x, limits); });
  }
  const auto bounded = [&](Op op, size_t k, const Expr& x) {
    if (!node.has_input(k)) return x;
    ops::require_same_type(node.input(0), node.input(k));
    return apply(op, ops::only_element(node.input(k)), x);
  };
  return {ops::unary(node.builder, node.input(0),
                     [&](const Expr& x) { return bounded(Op::min, 2, bounded(Op::max, 1, x)); })};
}

Tensors leaky_relu(Node& node) {
  return activated(node, [&](const Expr& x) { return ops::leaky_relu(x, real(x.type(), node.real("alpha", 0.01F))); });
}

Tensors thresholded_relu(Node& node) {
  return activated(node, [&](const Expr& x) { return select(less(node.real("alpha", 1), x), x, 0); });
}

Tensors shrink(Node& node) {
  const double limit = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return {ops::unary(node.builder, node.input(0), [&](const Expr& given) {
    const Scalar type = given.type().scalar;
    const Expr x = is_float(type) ? given : cast(Scalar::f64, given);
    return cast(type, select(less(x, -limit), x + bias, select(less(limit, x), x - bias, 0)));
  })};
}

Tensors elu(Node& node) {
  return activated(node, [&](const Expr& x) { return ops::elu(x, node.real("alpha", 1)); });
}

Tensors celu(Node& node) {
  const double alpha = node.real("alpha", 1);
  return activated(node, [&](const Expr& x) { return select(less(x, 0), apply(Op::expm1, {x / alpha}) * alpha, x); });
}

Tensors selu(Node& node) {
  const double alpha = node.real("alpha", 1.67326319217681884765625);
  const double gamma = node.real("gamma", 1.05070102214813232421875);
  return activated(node, [&](const Expr& x) { return ops::elu(x, alpha) * gamma; });
}

Tensors hard_sigmoid(Node& node) {
  return activated(
      node, [&](const Expr& x) { return ops::hard_sigmoid(x, node.real("alpha", 0.2F), node.real("beta", 0.5)); });
}

Tensors gelu(Node& node) {
  return activated(node, node.choice<ops::Unary>("approximate", {{"none", ops::gelu}, {"tanh", ops::gelu_by_tanh}}));
}

Tensors swish(Node& node) {
  return activated(node, [&](const Expr& x) { return ops::swish(x, node.real("alpha", 1)); });
}

template <Tensors (*gate)(Node&)>
Tensors gated_unit(Node& node) {
  ops::require_shape(node.builder, node.input(1), node.input(0).extents, "the second input");
  return {ops::binary(node.builder, gate(node)[0], node.input(1), ops::binary_op<Op::mul>)};
}

constexpr Operator kActivationOperators[] = {
    {"Celu", celu},
    {"Clip", clip},
    {"Elu", elu},
    {"GeGLU", gated_unit<gelu>},
    {"Gelu", gelu},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", activation<ops::hard_swish>},
    {"LeakyRelu", leaky_relu},
    {"Mish", activation<ops::mish>},
    {"PRelu", prelu},
    {"Relu", relu},
    {"Selu", selu},
    {"Shrink", shrink},
    {"Sigmoid", activation<ops::sigmoid>},
    {"Softplus", activation<ops::softplus>},
    {"Softsign", activation<ops::softsign>},
    {"SwiGLU", gated_unit<swish>},
    {"Swish", swish},
    {"ThresholdedRelu", thresholded_relu},
};

}  // namespace

std::span<const Operator> activation_operators() { return kActivationOperators; }

}  // namespace weir::onnx

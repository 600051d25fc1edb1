// TFLite's operators that make tensors from shapes and a few values.
#include <cmath>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

Tensors shape(Node& node) { return {node.builder.as_tensor(node.input(0).extents, node.output_type())}; }

Tensors broadcast_arguments(Node& node) {
  const Extents both = ops::broadcast_shapes(node.builder, node.extents_input(0), node.extents_input(1));
  return {node.builder.as_tensor(both, node.output_type())};
}

Tensors rank(Node& node) {
  return {node.builder.constant(Array::of_integers(Scalar::i32, {}, {std::ssize(node.input(0).extents)}))};
}

Tensors fill(Node& node) {
  return {ops::filled(node.builder, node.extents_input(0), ops::only_element(node.input(1)))};
}
Tensors zeros_like(Node& node) {
  return {ops::filled(node.builder, node.input(0).extents, integer(node.input(0).type, 0))};
}

int64_t constant_range_length(Node& node) {
  const auto value = [&](size_t k) { return node.constant_input(k).reals()[0]; };
  // A range of floats is counted in their own precision.
  const double ratio = node.input(0).type == Scalar::f32
                           ? static_cast<float>(value(1) - value(0)) / static_cast<float>(value(2))
                           : (value(1) - value(0)) / value(2);
  if (!(ratio >= 0 && ratio <= INT32_MAX)) fail("steps of {} do not lead from {} to {}", value(2), value(0), value(1));
  return static_cast<int64_t>(std::ceil(ratio));
}

Extent range_length(Node& node) {
  if (node.input(0).data && node.input(1).data && node.input(2).data) return constant_range_length(node);
  const auto value = [&](size_t k) {
    const Expr stored = ops::only_element(node.input(k));
    return is_float(node.input(k).type) ? stored : cast(Scalar::i64, stored);
  };
  const bool falls = node.input(2).data && node.constant_input(2).reals()[0] < 0;
  const Expr distance = falls ? value(0) - value(1) : value(1) - value(0);
  const Expr step = falls ? -value(2) : value(2);
  const Expr length = is_float(node.input(0).type) ? apply(Op::ceil, {distance / step}) : 0 - (0 - distance) / step;
  return node.builder.as_extents(ops::filled(node.builder, {}, cast(Scalar::i64, length)))[0];
}

Tensors range(Node& node) {
  const Expr start = ops::only_element(node.plain_input(0));
  const Expr step = ops::only_element(node.plain_input(2));
  ops::require_same_type(node.input(0), node.input(1));
  ops::require_shape(node.input(1), node.input(0).extents, "the limit");
  return {node.builder.map({range_length(node)},
                           [&](const Index& i) { return start + cast(start.type().scalar, i[0]) * step; })};
}

// A sparse constant is filled in when it is read.
Tensors densify(Node& node) { return {node.input(0)}; }

constexpr Operator kConstantOperators[] = {
    {"BROADCAST_ARGS", broadcast_arguments},
    {"DENSIFY", densify},
    {"FILL", fill},
    {"RANGE", range},
    {"RANK", rank},
    {"SHAPE", shape},
    {"ZEROS_LIKE", zeros_like},
};

}  // namespace

std::span<const Operator> constant_operators() { return kConstantOperators; }

}  // namespace weir::tflite

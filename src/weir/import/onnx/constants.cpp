// ONNX's operators that make tensors from attributes, shapes and a few values.
#include <algorithm>
#include <cmath>

#include "weir/import/onnx/arrays.h"
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

Array integer_list(const std::vector<int64_t>& values) {
  return Array::of_integers(Scalar::i64, {std::ssize(values)}, values);
}

Array value_of_constant(Node& node) {
  if (const auto tensor = node.find<Array>("value")) return *tensor;
  if (const auto tensor = node.find<Array>("sparse_value")) return *tensor;
  if (const auto value = node.find<int64_t>("value_int")) return Array::of_integers(Scalar::i64, {}, {*value});
  if (const auto value = node.find<double>("value_float")) return Array::of_reals(Scalar::f32, {}, {*value});
  if (const auto list = node.find<std::vector<int64_t>>("value_ints")) return integer_list(*list);
  if (const auto list = node.find<std::vector<double>>("value_floats")) {
    return Array::of_reals(Scalar::f32, {std::ssize(*list)}, *list);
  }
  node.refuse_unread_attributes();
  fail("it has no value");
}

Tensors stored_constant(Node& node) { return {node.builder.constant(value_of_constant(node))}; }

Tensors constant_of_shape(Node& node) {
  const Tensor value = node.builder.constant(node.find<Array>("value").value_or(Array::of_reals(Scalar::f32, {}, {0})));
  return {node.builder.map(node.extents_input(0), [&](const Index&) { return ops::only_element(value); })};
}

Tensors shape(Node& node) {
  const Tensor extents = node.builder.as_tensor(node.input(0).extents);
  return {ops::slice(node.builder, extents, {{node.integer("start", 0), node.integer("end", INT64_MAX)}})};
}

Tensors size(Node& node) {
  const Extent count = node.input(0).extents.product();
  return {ops::filled(node.builder, {}, count.is_fixed() ? integer(Scalar::i64, count) : cast(Scalar::i64, count))};
}

Tensors eye_like(Node& node) {
  const Tensor& x = node.input(0);
  ops::require_rank(x, 2, "the input");
  const std::optional<int64_t> type = node.find<int64_t>("dtype");
  const int64_t diagonal = std::clamp(node.integer("k", 0), -x.extents[0].bound(), x.extents[1].bound());
  return {node.builder.map(
      x.extents, [&](const Index& i) { return cast(type ? scalar_of(*type) : x.type, equal(i[1] - i[0], diagonal)); })};
}

Extent fixed_range_length(Node& node) {
  const auto number = [&](size_t k) { return node.constant_input(k).reals()[0]; };
  const double count = std::ceil((number(1) - number(0)) / number(2));
  if (!std::isfinite(count) || count > INT32_MAX)
    fail("a range from {} to {} by {} is too long", number(0), number(1), number(2));
  return static_cast<int64_t>(std::max(count, 0.0));
}

// As an i64. A step of 0 gives none.
Expr steps_between(const Expr& start, const Expr& limit, const Expr& step) {
  const Scalar wide = is_float(step.type().scalar) ? Scalar::f64 : Scalar::i64;
  const Expr distance = cast(wide, limit) - cast(wide, start);
  const Expr stride = cast(wide, step);
  if (is_float(wide)) return select(equal(step, 0), 0, cast(Scalar::i64, apply(Op::ceil, {distance / stride})));
  const Expr length = apply(Op::abs, {stride});
  return (select(less(step, 0), -distance, distance) + length - 1) / length;
}

Tensors range(Node& node) {
  node.ignore({"stash_type"});
  Index given;
  size_t open = 3;  // an input that is no constant
  for (size_t k = 0; k < 3; ++k) {
    ops::require_same_type(node.input(0), node.input(k));
    if (node.input(k).extents.product() != 1) fail("input {} must have one value", k);
    given.push_back(ops::only_element(node.input(k)));
    if (open == 3 && !node.input(k).data) open = k;
  }
  const auto counted = [&] {
    return ops::filled(node.builder, {}, max(steps_between(given[0], given[1], given[2]), 0));
  };
  const Extent length = open == 3 ? fixed_range_length(node) : node.extents_from(counted(), open)[0];
  return {
      node.builder.map({length}, [&](const Index& i) { return given[0] + cast(node.input(0).type, i[0]) * given[2]; })};
}

constexpr Operator kConstantOperators[] = {
    {"Constant", stored_constant},         {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like, Halves::stored}, {"Range", range},
    {"Shape", shape, Halves::stored},      {"Size", size, Halves::stored},
};

}  // namespace

std::span<const Operator> constant_operators() { return kConstantOperators; }

}  // namespace weir::onnx

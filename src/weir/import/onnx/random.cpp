// ONNX's random operators.
#include <bit>

#include "weir/import/onnx/arrays.h"
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"

namespace weir::onnx {
namespace {

uint64_t seed_of(Node& node) { return std::bit_cast<uint32_t>(static_cast<float>(node.real("seed", 0))); }

Scalar random_type(Node& node, Scalar fallback) {
  const std::optional<int64_t> type = node.find<int64_t>("dtype");
  return type ? scalar_of(*type) : fallback;
}

// The shape and the type are attributes, or else are like the input's.
Tensor noise_form(Node& node, bool like) {
  Tensor form{.type = random_type(node, like ? node.input(0).type : Scalar::f32)};
  if (!is_float(form.type)) fail("its noise cannot be {}, only floats", numpy_name(form.type));
  form.extents = like ? node.input(0).extents : Extents(node.required<Shape>("shape"));
  return form;
}

Tensors stretched(Builder& b, const Tensor& noise, double scale, double offset, Scalar type) {
  return {ops::unary(b, noise, [&](const Expr& x) {
    return cast(type, ops::scaled(cast(type == Scalar::f64 ? type : x.type().scalar, x), scale) + offset);
  })};
}

template <bool like>
Tensors random_normal(Node& node) {
  const Tensor form = noise_form(node, like);
  const Tensor noise = node.noise.normal(form.extents, seed_of(node));
  return stretched(node.builder, noise, node.real("scale", 1), node.real("mean", 0), form.type);
}

template <bool like>
Tensors random_uniform(Node& node) {
  const Tensor form = noise_form(node, like);
  const Tensor noise = node.noise.uniform(form.extents, seed_of(node));
  const double low = node.real("low", 0);
  return stretched(node.builder, noise, node.real("high", 1) - low, low, form.type);
}

Tensors bernoulli(Node& node) {
  Builder& b = node.builder;
  ops::require_float(node.input(0));
  const Scalar type = random_type(node, node.input(0).type);
  const Tensor chances = ops::widened(b, node.input(0));
  const Tensor noise = ops::cast_to(b, node.noise.uniform(chances.extents, seed_of(node)), chances.type);
  return {
      ops::binary(b, noise, chances, [&](const Expr& x, const Expr& chance) { return cast(type, less(x, chance)); })};
}

Tensors multinomial(Node& node) {
  const Scalar type = random_type(node, Scalar::i32);
  if (type != Scalar::i32 && type != Scalar::i64)
    fail("its samples cannot be {}, only int32 or int64", numpy_name(type));
  const Tensor samples = node.noise.categorical(node.input(0), node.integer("sample_size", 1), seed_of(node));
  return {ops::cast_to(node.builder, samples, type)};
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", bernoulli, Halves::stored}, {"Multinomial", multinomial},
    {"RandomNormal", random_normal<false>},   {"RandomNormalLike", random_normal<true>, Halves::stored},
    {"RandomUniform", random_uniform<false>}, {"RandomUniformLike", random_uniform<true>, Halves::stored},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace weir::onnx

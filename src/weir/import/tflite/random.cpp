// TFLite's random operators.
#include <bit>

#include "weir/import/tflite/subgraph.h"
#include "weir/ops/elementwise.h"

namespace weir::tflite {
namespace {

uint64_t node_seed(const Node& node) {
  const auto options = node.options<schema::RandomOptionsT>();
  return static_cast<uint64_t>(options.seed) ^ std::rotl(static_cast<uint64_t>(options.second_seed), 32);
}

Tensors random_uniform(Node& node) { return {node.context.noise.uniform(node.extents_input(0), node_seed(node))}; }
Tensors random_normal(Node& node) { return {node.context.noise.normal(node.extents_input(0), node_seed(node))}; }

Tensors multinomial(Node& node) {
  const Tensor samples = node.context.noise.categorical(node.input(0), node.extent_input(1), node_seed(node));
  return {node.output_type() == Scalar::i64 ? ops::cast_to(node.builder, samples, Scalar::i64) : samples};
}

constexpr Operator kRandomOperators[] = {
    {"MULTINOMIAL", multinomial},
    {"RANDOM_STANDARD_NORMAL", random_normal},
    {"RANDOM_UNIFORM", random_uniform},
};

}  // namespace

std::span<const Operator> random_operators() { return kRandomOperators; }

}  // namespace weir::tflite

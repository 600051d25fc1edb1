// The operators that onnxruntime's optimizers write, each as the standard ones that it was fused from.
#include <algorithm>
#include <numeric>

#include "weir/import/onnx/operators.h"
#include "weir/ops/attention.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/normalize.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

Tensor plus_input(Node& node, const Tensor& x, size_t k) {
  return node.has_input(k) ? standard_operator(node, "Add", {x, node.input(k)}) : x;
}

// The parameters are the activation's alpha and beta, or the limits of a Clip.
using Activation = std::function<Tensor(const Tensor&)>;
Activation fused_activation(Node& node, const std::vector<double>& parameters) {
  const std::string op = node.find<std::string>("activation").value_or("Identity");
  const bool known =
      op == "Identity" || op == "Tanh" || std::ranges::count(activation_operators(), op, &Operator::name) > 0;
  if (!known || parameters.size() > 2) fail("the activation \"{}\" is not supported", op);
  Attributes attributes;
  if (!parameters.empty()) attributes[op == "Clip" ? "min" : "alpha"] = parameters[0];
  if (parameters.size() > 1) attributes[op == "Clip" ? "max" : "beta"] = parameters[1];
  return
      [&node, op, attributes](const Tensor& x) { return standard_operator(node, op, {x}, attributes, kOldestOpset); };
}

Tensors fused_convolution(Node& node) {
  const Activation activation =
      fused_activation(node, node.find<std::vector<double>>("activation_params").value_or(std::vector<double>()));
  const Tensor sum =
      standard_operator(node, "Conv", {node.input(0), node.input(1), node.optional_input(2)}, node.take_attributes());
  return {activation(plus_input(node, sum, 3))};
}

Tensors fused_gemm(Node& node) {
  std::vector<double> parameters;
  if (const auto alpha = node.find<double>("activation_alpha")) {
    parameters.push_back(*alpha);
    if (const auto beta = node.find<double>("activation_beta")) parameters.push_back(*beta);
  }
  const Activation activation = fused_activation(node, parameters);
  return {activation(
      standard_operator(node, "Gemm", {node.input(0), node.input(1), node.optional_input(2)}, node.take_attributes()))};
}

// Transposing the batch moves the first axis to just before the last.
Tensors fused_matmul(Node& node) {
  const auto factor = [&](size_t k, const std::string& letter) {
    const bool batch = node.flag("transBatch" + letter);
    const bool matrix = node.flag("trans" + letter);
    std::vector<int64_t> order(node.input(k).rank());
    std::iota(order.begin(), order.end(), 0);
    if (batch && order.size() > 1) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (matrix && order.size() > 1) std::iter_swap(order.end() - 2, order.end() - 1);
    return ops::transpose(node.builder, node.input(k), order);
  };
  const Tensor product = standard_operator(node, "MatMul", {factor(0, "A"), factor(1, "B")});
  return {ops::unary(node.builder, product, [&](const Expr& x) { return ops::scaled(x, node.real("alpha", 1)); })};
}

Tensors biased_gelu(Node& node, const std::string& approximate) {
  return {standard_operator(node, "Gelu", {plus_input(node, node.input(0), 1)}, {{"approximate", approximate}})};
}

Tensors quick_gelu(Node& node) {
  return {standard_operator(node, "Swish", {node.input(0)}, {{"alpha", node.real("alpha", 1.702F)}})};
}

Tensors simplified_norm(Node& node) {
  return {standard_operator(node, "RMSNormalization", {node.input(0), node.input(1)}, node.take_attributes())};
}

Tensor normalized_sum(Node& node, const std::string& op, const OptionalTensors& inputs) {
  return standard_operator(node, op, inputs, {{"epsilon", node.real("epsilon", 1e-12F)}});
}

// The outputs are the result, the mean, the factor and the sum.
Tensors skip_norm(Node& node, bool centred) {
  Builder& b = node.builder;
  const Tensor sum = plus_input(node, standard_operator(node, "Add", {node.input(0), node.input(1)}), centred ? 4 : 3);
  const Tensor result = centred
                            ? normalized_sum(node, "LayerNormalization", {sum, node.input(2), node.optional_input(3)})
                            : normalized_sum(node, "RMSNormalization", {sum, node.input(2)});
  const std::vector<size_t> last{sum.rank() - 1};
  const double epsilon = node.real("epsilon", 1e-12F);
  if (!centred)
    return {result, ops::unary(b, ops::mean(b, sum, {last}), [](const Expr& x) { return real(x.type(), 0); }),
            ops::reciprocal_rms(b, sum, last, epsilon), sum};
  const ops::Standardized statistics = ops::standardize(b, sum, last, epsilon);
  return {result, statistics.mean, statistics.factor, sum};
}

// The embeddings of words, positions and segments. Output 1 counts the tokens that the mask keeps.
Tensors embed_and_normalize(Node& node) {
  Builder& b = node.builder;
  node.ignore({"mask_index_type"});
  const Tensor& words = node.input(0);
  ops::require_rank(words, 2, "the tokens");
  const Tensor positions =
      node.has_input(8) ? node.input(8) : b.map({words.extents[1]}, [](const Index& i) { return i[0]; });
  const auto embedded = [&](size_t table, const Tensor& ids) {
    ops::require_rank(node.input(table), 2, "each table");
    return ops::gather(b, node.input(table), 0, ids);
  };
  Tensor sum = standard_operator(node, "Add", {embedded(2, words), embedded(3, positions)});
  if (node.has_input(1)) sum = standard_operator(node, "Add", {sum, embedded(4, node.input(1))});
  if (node.has_input(7)) ops::require_shape(b, node.input(7), words.extents, "the mask");
  const Tensor kept = b.reduce({words.extents[0]}, Op::add, {words.extents[1]}, [&](const Index& i, const Index& r) {
    return node.has_input(7) ? cast(Scalar::i32, equal(node.input(7)({i[0], r[0]}), 1)) : Expr(0);
  });
  return {normalized_sum(node, "LayerNormalization", {sum, node.input(5), node.input(6)}), kept, sum};
}

// Whether a mask hides key i[3] from query i[2]. It gives each batch's length, or a flag for each key or each pair.
Expr is_hidden(Builder& b, const Tensor& mask, const Extents& scores, const Index& i) {
  ops::require_type(mask, Scalar::i32, "the mask");
  const auto suits = [&](const Extents& shape) {
    if (mask.rank() != shape.size() || (mask.extents.is_fixed() && shape.is_fixed())) return mask.extents == shape;
    ops::require_shape(b, mask, shape, "the mask");
    return true;
  };
  if (suits({scores[0]})) return less_equal(mask({i[0]}), i[3]);
  if (suits({scores[0], scores[3]})) return less_equal(mask({i[0], i[3]}), 0);
  if (suits({scores[0], scores[2], scores[3]})) return less_equal(mask({i[0], i[2], i[3]}), 0);
  fail("a mask of shape {} is not supported", mask.extents.text());
}

// Of queries, keys and values with packed heads. Input 5 is added to the scores. The results are the attention, and
// the keys and values after those of the past, if there is one.
Tensors attend_by_heads(Node& node, const Tensors& packed, const std::optional<Tensor>& mask,
                        const Tensors& past = {}) {
  Builder& b = node.builder;
  const auto with_heads = [&](size_t k) { return ops::split_heads(b, packed[k], node.integer("num_heads")); };
  const auto after_past = [&](size_t k) {
    return past.empty() ? with_heads(k) : ops::concatenate(b, {past[k - 1], with_heads(k)}, 2);
  };
  const Tensor queries = with_heads(0);
  const Tensor keys = after_past(1);
  const Tensor values = after_past(2);
  const double scale = node.real("scale", 0) != 0 ? node.real("scale", 0) : ops::usual_scale(queries);
  Tensor scores = plus_input(node, ops::attention_scores(b, queries, keys, scale), 5);
  ops::require_rank(scores, 4, "the bias of the scores");
  const double penalty = node.real("mask_filter_value", -10000);
  if (mask) {
    scores = b.map(scores.extents, [&](const Index& i) {
      return scores(i) + select(is_hidden(b, *mask, scores.extents, i), real(scores.type, penalty), 0);
    });
  }
  ops::AttentionMask causal;
  if (node.flag("unidirectional")) {
    b.agree(packed[0].extents[1], packed[1].extents[1],
            "unidirectional is supported only with as many queries as keys");
    causal = {.first_position = past.empty() ? Extent(0) : past[0].extents[2], .ahead = 0};
  }
  return {ops::join_heads(b, ops::attend(b, scores, causal, values)), keys, values};
}

// Input k holds the biases of the queries, keys and values, end to end.
Tensors with_biases(Node& node, Tensors packed, size_t k) {
  if (!node.has_input(k)) return packed;
  ops::require_rank(node.input(k), 1, "the bias");
  Shape sizes;
  for (const Tensor& x : packed) {
    ops::require_rank(x, 3, "an input with packed heads");
    sizes.push_back(x.extents[2]);
  }
  const Tensors biases = ops::split(node.builder, node.input(k), 0, sizes);
  for (size_t n = 0; n < packed.size(); ++n) packed[n] = standard_operator(node, "Add", {packed[n], biases[n]});
  return packed;
}

Tensors self_attention(Node& node) {
  node.require_zero("do_rotary");
  if (node.has_input(4)) fail("past keys are not supported");
  ops::require_rank(node.input(1), 2, "the weights");
  Shape sizes = node.integers("qkv_hidden_sizes");
  if (sizes.empty()) sizes.assign(3, node.input(1).extents[1] / 3);
  if (sizes.size() != 3) fail("qkv_hidden_sizes must have three values");
  Tensors packed = ops::split(node.builder, node.input(1), 1, sizes);
  for (Tensor& weights : packed) weights = standard_operator(node, "MatMul", {node.input(0), weights});
  return {attend_by_heads(node, with_biases(node, packed, 2), node.optional_input(3))[0]};
}

Tensors multi_head_attention(Node& node) {
  const Tensors past = node.has_input(6) || node.has_input(7) ? Tensors{node.input(6), node.input(7)} : Tensors();
  return attend_by_heads(node, with_biases(node, {node.input(0), node.input(1), node.input(2)}, 3),
                         node.optional_input(4), past);
}

constexpr Operator kFusedOperators[] = {
    {"SimplifiedLayerNormalization", simplified_norm, Halves::stored},
    {"com.microsoft.Attention", self_attention},
    {"com.microsoft.BiasGelu", [](Node& node) { return biased_gelu(node, "none"); }},
    {"com.microsoft.EmbedLayerNormalization", embed_and_normalize},
    {"com.microsoft.FastGelu", [](Node& node) { return biased_gelu(node, "tanh"); }},
    {"com.microsoft.FusedConv", fused_convolution},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", [](Node& node) { return biased_gelu(node, "none"); }},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QuickGelu", quick_gelu},
    {"com.microsoft.SkipLayerNormalization", [](Node& node) { return skip_norm(node, true); }},
    {"com.microsoft.SkipSimplifiedLayerNormalization", [](Node& node) { return skip_norm(node, false); }},
};

}  // namespace

std::span<const Operator> fused_operators() { return kFusedOperators; }

}  // namespace weir::onnx

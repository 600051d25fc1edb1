// ONNX's attention, and the operators that come with it in language models.
#include "weir/ops/attention.h"

#include "weir/import/onnx/scope.h"
#include "weir/ops/checks.h"
#include "weir/ops/convolution.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// Input k with an axis for its heads, whose number the attribute gives if they come packed.
Tensor with_heads(Node& node, size_t k, const std::string& count) {
  const Tensor& x = node.input(k);
  if (x.rank() != 4) return ops::split_heads(node.builder, x, node.integer(count));
  if (const int64_t heads = node.integer(count, 0); heads != 0 && heads != x.extents[1]) {
    fail("{} is {}, but input {} has {} heads", count, heads, k, x.extents[1]);
  }
  return x;
}

Tensor packed_like_input(Node& node, const Tensor& x) {
  return node.input(0).rank() == 4 ? x : ops::join_heads(node.builder, x);
}

Tensor zeros_like(Node& node, const Extents& shape) {
  return ops::filled(node.builder, shape, integer(node.input(0).type, 0));
}

std::optional<int64_t> window_size(Node& node, const std::string& name) {
  const int64_t size = node.integer(name, -1);
  if (size < -1) fail("{} cannot be {}", name, size);
  return size < 0 ? std::nullopt : std::optional(size);
}

// Scores are never narrower than float32.
Tensor in_softmax_precision(Node& node, const Tensor& scores) {
  const std::optional<int64_t> precision = node.find<int64_t>("softmax_precision");
  return precision ? ops::cast_to(node.builder, scores, arithmetic_type(scalar_of(*precision))) : scores;
}

Tensors attention(Node& node) {
  Builder& b = node.builder;
  const Tensor queries = with_heads(node, 0, "q_num_heads");
  Tensor keys = with_heads(node, 1, "kv_num_heads");
  Tensor values = with_heads(node, 2, "kv_num_heads");
  ops::AttentionMask mask{node.optional_input(3), node.optional_input(6), 0, window_size(node, "left_window_size"),
                          window_size(node, "right_window_size")};
  if (node.flag("is_causal")) mask.ahead = 0;
  if (node.has_input(4) || node.has_input(5)) {
    if (mask.lengths) fail("it cannot have both past keys and nonpad_kv_seqlen");
    keys = ops::concatenate(b, {node.input(4), keys}, 2);
    values = ops::concatenate(b, {node.input(5), values}, 2);
    mask.first_position = node.input(4).extents[2];
  }

  Tensors steps{ops::attention_scores(b, queries, keys, node.real("scale", ops::usual_scale(queries)))};
  steps.push_back(ops::capped_scores(b, steps[0], node.real("softcap", 0)));
  steps.push_back(ops::masked_scores(b, steps[1], mask));
  steps.push_back(ops::cast_to(b, ops::attention_weights(b, in_softmax_precision(node, steps[2])), queries.type));

  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(steps)) fail("qk_matmul_output_mode cannot be {}", shown);
  const Tensor precise = in_softmax_precision(node, steps[1]);
  const Tensor result = ops::cast_to(b, ops::attend(b, precise, mask, values), queries.type);
  return {packed_like_input(node, result), keys, values, steps[shown]};
}

Tensor modified(Node& node, const std::string& name, const Tensor& x) {
  const std::optional<Subgraph> graph = node.find<Subgraph>(name);
  if (!graph) return x;
  const Tensors results = import_graph(*graph, node.builder, {x});
  if (results.size() != 1) fail("{} must have one output", name);
  ops::require_shape(node.builder, results[0], x.extents, name);
  return results[0];
}

Tensors flex_attention(Node& node) {
  Builder& b = node.builder;
  const Tensor& queries = node.input(0);
  ops::require_rank(queries, 4, "the queries");
  const Tensor scores = ops::attention_scores(b, queries, node.input(1), node.real("scale", ops::usual_scale(queries)));
  const Tensor weights = ops::attention_weights(b, modified(node, "score_mod", in_softmax_precision(node, scores)));
  return {ops::cast_to(b, ops::attended_values(b, modified(node, "prob_mod", weights), node.input(2)), queries.type)};
}

// The state keeps its own type, which may be wider than that of the rest.
Tensors linear_attention(Node& node) {
  Builder& b = node.builder;
  node.ignore({"chunk_size"});
  const auto [decays, corrects] = node.choice<std::pair<bool, bool>>(
      "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  const auto unpacked = [&](size_t k, int64_t heads) {
    return ops::split_heads(b, ops::widened(b, node.input(k)), heads);
  };
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t heads = node.integer("v_num_heads", 0) != 0 ? node.integer("v_num_heads") : key_heads;

  ops::LinearAttention form{unpacked(0, node.integer("q_num_heads")), unpacked(1, key_heads), unpacked(2, heads)};
  const Extents& shape = form.queries.extents;
  const Tensor state =
      node.has_input(3) ? node.input(3) : zeros_like(node, {shape[0], heads, shape[3], form.values.extents[3]});
  form.state = ops::cast_to(b, state, form.queries.type);
  if (decays != node.has_input(4) || corrects != node.has_input(5))
    fail("its decay and beta do not suit its update_rule");
  if (decays) form.decay = unpacked(4, heads);
  if (corrects) form.rate = unpacked(5, node.input(5).rank() == 3 && node.input(5).extents[2] == 1 ? 1 : heads);
  form.scale = node.real("scale", 0) != 0 ? node.real("scale", 0) : ops::usual_scale(form.queries);
  form.keep_states = node.output_count > 2;

  Tensors results = ops::linear_attention(b, form);
  results[0] = ops::cast_to(b, ops::join_heads(b, results[0]), node.input(0).type);
  for (size_t k = 1; k < results.size(); ++k) results[k] = ops::cast_to(b, results[k], state.type);
  return results;
}

Tensors rotary_embedding(Node& node) {
  const Tensor x = with_heads(node, 0, "num_heads");
  const auto angles = [&](size_t k) {
    if (!node.has_input(3)) return node.input(k);
    ops::require_rank(node.input(k), 2, "a cache that positions index");
    return ops::gather(node.builder, node.input(k), 0, node.input(3));
  };
  const Tensor turned = ops::rotate_pairs(node.builder, x, angles(1), angles(2), node.flag("interleaved"));
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  if (const int64_t features = given != 0 ? Extent(given) : x.extents[3];
      node.input(1).extents.back() * 2 != features) {
    fail("it turns {} features, but its caches have {} angles", features, node.input(1).extents.back());
  }
  return {packed_like_input(node, turned)};
}

Tensors causal_convolution(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  const Tensor& weights = node.input(1);
  ops::require_float(x);
  ops::require_rank(x, 3, "the input");
  ops::require_rank(weights, 3, "the weights");
  ops::require_shape(weights, {x.extents[1], 1, weights.extents[2]}, "the weights");
  const ops::Window window{.layout = ops::Layout::channels_first, .dilations = {node.integer("dilation", 1)}};
  const Extents history{x.extents[0], x.extents[1],
                        reach(ops::settings_along(0, {x.extents[2]}, {weights.extents[2]}, window)) - 1};
  const Tensor past = node.has_input(3) ? node.input(3) : zeros_like(node, history);
  ops::require_shape(b, past, history, "the state");
  const bool gated = node.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  const std::optional<Tensor> bias = node.optional_input(2);
  if (x.extents[2] == 0) return {x, past};

  const Tensor all = ops::concatenate(b, {past, x}, 2);
  const Tensor sum = ops::convolution(b, all, weights, {window, ops::Layout::channels_first}, {bias});
  return {gated ? ops::unary(b, sum, [](const Expr& z) { return ops::swish(z, 1); }) : sum,
          ops::slice(b, all, {{}, {}, {x.extents[2]}})};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention", attention},
    {"CausalConvWithState", causal_convolution},
    {"LinearAttention", linear_attention, Halves::stored},
    {"RotaryEmbedding", rotary_embedding},
    {"ai.onnx.preview.FlexAttention", flex_attention},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

}  // namespace weir::onnx

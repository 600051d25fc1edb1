// onnxruntime's operators for decoders with a KV cache.
#include "weir/import/onnx/node.h"
#include "weir/ops/attention.h"
#include "weir/ops/cache.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// The rows of a table of cosines or sines, as [batch, position, pair]. It must have at least `reach` rows.
Tensor angles_at(Builder& b, const Tensor& table, const Tensor& positions, const Extent& reach) {
  ops::require_rank(table, 2, "the cosines and the sines");
  b.require(less_equal(reach, table.extents[0]),
            fmt::format("{} positions must fit in the {} rows of the rotary tables", reach, table.extents[0]));
  return ops::widened(b, ops::gather(b, table, 0, positions));
}

// The first of the ids, and those that follow it.
Expr counted_from_first(const Tensor& ids, const Expr& position) {
  return cast(Scalar::i64, ids(Index(ids.rank(), 0))) + cast(Scalar::i64, position);
}

Tensors rotary_by_ids(Node& node) {
  Builder& b = node.builder;
  node.require_zero("is_packed_batching");
  if (node.real("scale", 1) != 1) fail("scale is supported only at 1");
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 3, "the input");
  ops::require_rank(node.input(2), 2, "the cosines");
  const int64_t turned = 2 * node.input(2).extents[1];
  const int64_t heads = node.integer("num_heads", 0);
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  if (given != 0 && heads == 0) fail("rotary_embedding_dim needs num_heads");
  if (turned == 0) fail("its tables have no angles");
  const Tensor split = x.rank() == 3 ? ops::split_heads(b, x, given != 0 ? Extent(heads) : x.extents[2] / turned) : x;
  ops::require_rank(split, 4, "the input");
  if (const int64_t features = given != 0 ? Extent(given) : split.extents[3]; features != turned)
    fail("it turns {} features, but its tables have {} angles", features, turned / 2);

  const Tensor& ids = node.input(1);
  ops::require_integer(ids, "the positions");
  const Extents shape{split.extents[0], split.extents[2]};
  const Tensor positions = ids.rank() < 2 && ids.extents.product() == 1
                               ? b.map(shape, [&](const Index& i) { return counted_from_first(ids, i[1]); })
                               : ops::conformed(b, ids, shape, "the positions");
  const auto angles = [&](size_t k) { return angles_at(b, node.input(k), positions, shape[1]); };
  const Tensor result = ops::rotate_pairs(b, split, angles(2), angles(3), node.flag("interleaved"));
  return {x.rank() == 3 ? ops::join_heads(b, result) : result};
}

// The queries, keys and values, each with an axis for its heads.
Tensors grouped_operands(Node& node) {
  Builder& b = node.builder;
  const Shape heads{node.integer("num_heads"), node.integer("kv_num_heads"), node.integer("kv_num_heads")};
  for (const int64_t count : heads) ops::require_index(count, 1, "the number of heads");
  ops::require_float(node.input(0));
  if (!node.has_input(1) && !node.has_input(2))
    return ops::split(b, ops::split_heads(b, node.input(0), heads[0] + heads[1] + heads[2]), 1, heads);
  Tensors operands{ops::split_heads(b, node.input(0), heads[0])};
  Extents shape = operands[0].extents;
  shape[1] = heads[1];
  for (const size_t k : {1, 2}) {
    ops::require_same_type(node.input(0), node.input(k));
    operands.push_back(ops::conformed(b, ops::split_heads(b, node.input(k), heads[k]), shape, "the keys and values"));
  }
  return operands;
}

ops::AttentionMask grouped_mask(Node& node, const Extent& batch) {
  Builder& b = node.builder;
  ops::require_type(node.input(5), Scalar::i32, "seqlens_k");
  const Tensor last = ops::reshape(b, node.input(5), {batch});
  ops::AttentionMask mask{.given = node.optional_input(10),
                          .lengths = ops::unary(b, last, [](const Expr& x) { return min(x, INT32_MAX - 1) + 1; }),
                          .pads_queries = true};
  if (mask.given) ops::require_rank(*mask.given, 4, "attention_bias");
  if (node.flag("causal", true)) mask.ahead = 0;
  const int64_t window = node.integer("local_window_size", -1);
  if (window != -1 && (window < 1 || !mask.ahead)) fail("local_window_size cannot be {}", window);
  if (window != -1) mask.back = window - 1;
  return mask;
}

// For the first prompt, onnxruntime reads only the first of the ids.
Tensor rotary_positions(Node& node, const ops::AttentionMask& mask, const Extents& shape, const Extent& total) {
  Builder& b = node.builder;
  if (!node.has_input(9))
    return b.map(shape, [&](const Index& i) { return ops::first_query(mask, i[0], shape[1], total) + i[1]; });
  ops::require_type(node.input(9), Scalar::i64, "position_ids");
  const Tensor ids = ops::conformed(b, node.input(9), shape, "position_ids");
  return b.map(shape,
               [&](const Index& i) { return select(less(shape[1], total), ids(i), counted_from_first(ids, i[1])); });
}

std::optional<Tensor> sinks_of(Node& node, const Tensor& queries) {
  const bool smooth = node.integer("smooth_softmax", 0) == 1;
  if (!node.has_input(11))
    return smooth ? std::optional(ops::filled(node.builder, {queries.extents[1]}, real(queries.type, 0)))
                  : std::nullopt;
  ops::require_same_type(node.input(0), node.input(11));
  return ops::widened(node.builder, node.input(11));
}

// Input k with the new rows. A past that is longer than the total is a buffer with room to spare, and keeps its length.
Tensor present_of(Node& node, size_t k, const Tensor& rows, const ops::AttentionMask& mask, const Extent& total) {
  Builder& b = node.builder;
  const Extent& count = rows.extents[2];
  if (!node.has_input(k)) {
    Extents shape = rows.extents;
    shape[2] = b.agree(count, total, "without a past, total_sequence_length must be the number of queries");
    return ops::conformed(b, rows, shape, "the keys and values");
  }
  const Tensor& past = node.input(k);
  ops::require_rank(past, 4, "the past");
  b.require(
      less_equal(count, total) & less_equal(total, past.extents[2] + count),
      fmt::format("the total length {} must count the {} queries, and no more than the {} rows of the past besides",
                  total, count, past.extents[2]));
  const auto start = [&](const Index& i) { return ops::first_query(mask, i[0], count, total); };
  Tensor present = ops::with_rows(b, past, rows, 2, max(total, past.extents[2]), start);
  // onnxruntime clears the rows behind the new ones. Nobody sees those of a state, and so a run need not touch them.
  if (!node.options.states.empty()) return present;
  return b.map(present.extents, [&](const Index& i) { return select(less(i[2] - count, start(i)), present(i), 0); });
}

// The same tensor, for formulas that read only its first rows.
Tensor first_rows(Tensor cache, const Extent& total) {
  if (total.bound() <= cache.extents[2].bound()) cache.extents[2] = total;
  return cache;
}

Tensors group_query_attention(Node& node) {
  Builder& b = node.builder;
  for (const char* name : {"qk_output", "sliding_window_cache", "kv_cache_bit_width"}) node.require_zero(name);
  for (const char* name : {"k_quant_type", "v_quant_type"}) node.choice<bool>(name, {{"NONE", false}});
  node.ignore({"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"});
  if (node.has_input(3) != node.has_input(4)) fail("it needs both past keys and past values, or neither");
  const Tensors operands = grouped_operands(node);
  Tensor queries = ops::widened(b, operands[0]);
  Tensor keys = operands[1];
  const Extent total = node.extent_input(6);
  const ops::AttentionMask mask = grouped_mask(node, queries.extents[0]);

  const bool neighbours = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    const Tensor positions = rotary_positions(node, mask, {queries.extents[0], queries.extents[2]}, total);
    const Extent reach = node.has_input(9) ? queries.extents[2] : total;
    const Tensor cosines = angles_at(b, node.input(7), positions, reach);
    const Tensor sines = angles_at(b, node.input(8), positions, reach);
    queries = ops::rotate_pairs(b, queries, cosines, sines, neighbours);
    keys = ops::cast_to(b, ops::rotate_pairs(b, ops::widened(b, keys), cosines, sines, neighbours), keys.type);
  }
  keys = present_of(node, 3, keys, mask, total);
  const Tensor values = present_of(node, 4, operands[2], mask, total);

  const double scale = node.real("scale", 0) != 0 ? node.real("scale", 0) : ops::usual_scale(queries);
  const Tensor scores =
      ops::capped_scores(b, ops::attention_scores(b, queries, first_rows(keys, total), scale), node.real("softcap", 0));
  const Tensor result = ops::attend(b, scores, mask, first_rows(values, total), sinks_of(node, queries));
  return {ops::cast_to(b, ops::join_heads(b, result), operands[0].type), keys, values};
}

constexpr Operator kDecoderOperators[] = {
    {"com.microsoft.GroupQueryAttention", group_query_attention, Halves::stored},
    {"com.microsoft.RotaryEmbedding", rotary_by_ids},
};

}  // namespace

std::span<const Operator> decoder_operators() { return kDecoderOperators; }

}  // namespace weir::onnx

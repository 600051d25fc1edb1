// The pieces of attention. Queries, keys and values have the axes [batch, head, position, feature]. Where one operand
// has fewer heads than another, each of its heads serves a run of neighbouring ones.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// From [batch, position, head * feature], and back.
Tensor split_heads(Builder& b, const Tensor& x, int64_t heads);
Tensor join_heads(Builder& b, const Tensor& x);

// 1 / sqrt(features)
double usual_scale(const Tensor& queries);

// [batch, head, query, key]. Keys of 16 bits are widened as they are read.
Tensor attention_scores(Builder& b, const Tensor& queries, const Tensor& keys, double scale);

// cap * tanh(score / cap), unless the cap is 0.
Tensor capped_scores(Builder& b, const Tensor& scores, double cap);

struct AttentionMask {
  // Bools say which scores count, and numbers are added to them. It broadcasts, except that keys beyond its last axis
  // do not count.
  std::optional<Tensor> given;

  // For each batch, how many keys count. The last query then stands at the last of them.
  std::optional<Tensor> lengths;
  Extent first_position;  // of the queries among the keys, without `lengths`

  // How far from its own position a query sees.
  std::optional<int64_t> back;
  std::optional<int64_t> ahead;

  // Where a length is less than the number of queries, the first query stands at the first key, and the last ones are
  // padding.
  bool pads_queries = false;
};

// The position of a batch's first query among so many keys.
Expr first_query(const AttentionMask& mask, const Expr& batch, const Extent& queries, const Extent& keys);

// Scores that do not count become minus infinity.
Tensor masked_scores(Builder& b, const Tensor& scores, const AttentionMask& mask);

// A softmax over the keys, but with zeros for a query that sees none.
Tensor attention_weights(Builder& b, const Tensor& scores);

Tensor attended_values(Builder& b, const Tensor& weights, const Tensor& values);

// The three above in one, for when nothing else needs the weights. Values beyond the mask's lengths may hold anything.
// A sink is one more score for each head, whose value is zero.
Tensor attend(Builder& b, const Tensor& scores, const AttentionMask& mask, const Tensor& values,
              const std::optional<Tensor>& sinks = std::nullopt);

// Turns pairs among the first features by angles whose cosines and sines are given as [batch, position, pair]. A pair
// is two neighbours, or else one feature from each half.
Tensor rotate_pairs(Builder& b, const Tensor& x, const Tensor& cosines, const Tensor& sines, bool neighbours);

// Attention whose memory is a matrix for each head. At each position:
//
//   state = exp(decay) * state
//   state = state + outer(key, rate * (value - key @ state))      or + outer(key, value), without a rate
//   result = scale * (query @ state)
struct LinearAttention {
  Tensor queries;
  Tensor keys;
  Tensor values;
  Tensor state;                 // [batch, head, key feature, value feature]
  std::optional<Tensor> decay;  // With one feature, or the key's.
  std::optional<Tensor> rate;   // With one feature.
  double scale = 1;
  bool keep_states = false;
};

// The results, the last state and, if kept, all states as [batch, position, head, key feature, value feature].
Tensors linear_attention(Builder& b, const LinearAttention& form);

}  // namespace weir::ops

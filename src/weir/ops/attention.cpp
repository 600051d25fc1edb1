#include "weir/ops/attention.h"

#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// The head of `x` that serves `head`, which is one of `heads`.
Expr serving_head(const Tensor& x, const Expr& head, int64_t heads) {
  const int64_t own = x.extents[1];
  if (own == 0 || heads % own != 0) fail("{} heads cannot serve {}", own, heads);
  return head / std::max<int64_t>(heads / own, 1);
}

Expr with_given_mask(const Expr& score, const Tensor& mask, const Index& i) {
  const Expr covered = less(i[3], mask.extents.back());
  const Expr element = mask(broadcast_index(mask.extents, i));
  if (mask.type == Scalar::boolean)
    return score + select(select(covered, element, 0), real(score.type(), 0), -HUGE_VAL);
  return score + select(covered, cast(score.type().scalar, element), -HUGE_VAL);
}

Expr length_of(const Tensor& lengths, const Expr& batch, const Extent& queries, const Extent& keys) {
  return clamp(saturate(Scalar::i32, lengths({batch})), 0, 2 * (queries.bound() + keys.bound()));
}

// Whether query i[2] sees key i[3], as far as their positions say.
Expr is_seen(const AttentionMask& mask, const Extents& scores, const Index& i) {
  const int64_t farthest = scores[2].bound() + scores[3].bound();
  const Expr position = i[2] + first_query(mask, i[0], scores[2], scores[3]);
  Expr seen = integer(Scalar::boolean, 1);
  if (mask.lengths) seen = less(i[3], length_of(*mask.lengths, i[0], scores[2], scores[3]));
  if (mask.back) seen = seen & less_equal(position - std::min(*mask.back, 2 * farthest), i[3]);
  if (mask.ahead) seen = seen & less_equal(i[3], position + std::min(*mask.ahead, farthest));
  return seen;
}

// What is taken off the scores of a query, so that their exponentials cannot overflow. It is 0 if it sees no key.
Tensor greatest_scores(Builder& b, const Tensor& scores, const std::optional<Tensor>& sinks) {
  const Extents& shape = scores.extents;
  return b.reduce(
      {shape[0], shape[1], shape[2], 1}, Op::max, {shape[3]},
      [&](const Index& i, const Index& r) {
        return scores({i[0], i[1], i[2], r[0]});
      },
      [&](const Index& i, const Expr& total) {
        return sinks ? max(total, (*sinks)({i[1]})) : select(equal(total, -HUGE_VAL), 0, total);
      });
}

Expr reciprocal_or_zero(const Expr& total) { return select(equal(total, 0), 0, reciprocal(total)); }

Tensor sum_of_values(Builder& b, const Tensor& weights, const Tensor& values, const std::optional<Tensor>& lengths) {
  require_rank(values, 4, "the values");
  const Extents& shape = weights.extents;
  require_shape(b, values, {shape[0], values.extents[1], shape[3], values.extents[3]}, "the values");
  return b.reduce({shape[0], shape[1], shape[2], values.extents[3]}, Op::add, {shape[3]},
                  [&](const Index& i, const Index& r) {
                    Expr value = cast(weights.type, values({i[0], serving_head(values, i[1], shape[1]), r[0], i[3]}));
                    if (lengths) value = select(less(r[0], length_of(*lengths, i[0], shape[2], shape[3])), value, 0);
                    return weights({i[0], i[1], i[2], r[0]}) * value;
                  });
}

// One position. The slices are [batch, head, feature]: query, key, value, and then decay and rate if there are any.
Tensors linear_attention_step(Builder& b, const LinearAttention& form, Tensor state, const Tensors& slices) {
  const int64_t heads = state.extents[1];
  const auto read = [&](const Tensor& x, const Index& i, const Expr& feature, int64_t among) {
    return x({i[0], serving_head(x, i[1], among), x.extents[2] == 1 ? Expr(0) : feature});
  };
  if (form.decay) {
    const Tensor kept = unary(b, slices[3], unary_op<Op::exp>);
    state = b.map(state.extents, [&](const Index& i) { return state(i) * read(kept, i, i[2], heads); });
  }
  Tensor value = slices[2];
  if (form.rate) {
    value = b.reduce(
        value.extents, Op::add, {state.extents[2]},
        [&](const Index& i, const Index& r) {
          return read(slices[1], i, r[0], heads) * state({i[0], i[1], r[0], i[2]});
        },
        [&](const Index& i, const Expr& total) { return read(slices.back(), i, 0, heads) * (value(i) - total); });
  }
  state = b.map(state.extents, [&](const Index& i) {
    return state(i) + read(slices[1], i, i[2], heads) * value({i[0], i[1], i[3]});
  });
  const int64_t result_heads = std::max<int64_t>(heads, slices[0].extents[1]);
  const Tensor result = b.reduce(
      {state.extents[0], result_heads, state.extents[3]}, Op::add, {state.extents[2]},
      [&](const Index& i, const Index& r) {
        return read(slices[0], i, r[0], result_heads) *
               state({i[0], serving_head(state, i[1], result_heads), r[0], i[2]});
      },
      [&](const Index&, const Expr& total) { return scaled(total, form.scale); });
  return form.keep_states ? Tensors{state, result, state} : Tensors{state, result};
}

}  // namespace

Tensor split_heads(Builder& b, const Tensor& x, int64_t heads) {
  require_rank(x, 3, "an input with packed heads");
  const int64_t features = x.extents[2];
  if (heads < 1 || features % heads != 0) fail("{} features do not divide among {} heads", features, heads);
  return transpose(b, reshape(b, x, {x.extents[0], x.extents[1], heads, features / heads}), {0, 2, 1, 3});
}

Tensor join_heads(Builder& b, const Tensor& x) {
  return reshape(b, transpose(b, x, {0, 2, 1, 3}), {x.extents[0], x.extents[2], x.extents[1] * x.extents[3]});
}

double usual_scale(const Tensor& queries) { return 1 / std::sqrt(static_cast<double>(queries.extents.back())); }

Tensor attention_scores(Builder& b, const Tensor& queries, const Tensor& keys, double scale) {
  require_float(queries);
  if (queries.type != arithmetic_type(keys.type)) require_same_type(queries, keys);
  require_rank(queries, 4, "the queries");
  require_rank(keys, 4, "the keys");
  const Extents& shape = queries.extents;
  require_shape(b, keys, {shape[0], keys.extents[1], keys.extents[2], shape[3]}, "the keys");
  return b.reduce(
      {shape[0], shape[1], shape[2], keys.extents[2]}, Op::add, {shape[3]},
      [&](const Index& i, const Index& r) {
        const Expr key = keys({i[0], serving_head(keys, i[1], shape[1]), i[3], r[0]});
        return queries({i[0], i[1], i[2], r[0]}) * cast(queries.type, key);
      },
      [&](const Index&, const Expr& total) { return scaled(total, scale); });
}

Tensor capped_scores(Builder& b, const Tensor& scores, double cap) {
  return cap > 0 ? unary(b, scores, [&](const Expr& x) { return apply(Op::tanh, {x / cap}) * cap; }) : scores;
}

Expr first_query(const AttentionMask& mask, const Expr& batch, const Extent& queries, const Extent& keys) {
  if (!mask.lengths) return mask.first_position;
  const Expr first = length_of(*mask.lengths, batch, queries, keys) - queries;
  return mask.pads_queries ? max(first, 0) : first;
}

Tensor masked_scores(Builder& b, const Tensor& scores, const AttentionMask& mask) {
  const Extents& shape = scores.extents;
  if (mask.given) {
    require_rank_at_least(*mask.given, 1, "the mask");
    require_broadcasts_to(b, *mask.given, {shape[0], shape[1], shape[2], min(shape[3], mask.given->extents.back())});
  }
  if (mask.lengths) require_shape(b, *mask.lengths, {shape[0]}, "the lengths");
  return b.map(shape, [&](const Index& i) {
    return select(is_seen(mask, shape, i), mask.given ? with_given_mask(scores(i), *mask.given, i) : scores(i),
                  -HUGE_VAL);
  });
}

Tensor attention_weights(Builder& b, const Tensor& scores) {
  const Tensor e = binary(b, scores, greatest_scores(b, scores, std::nullopt),
                          [](const Expr& x, const Expr& y) { return apply(Op::exp, {x - y}); });
  return binary(b, e, reduce(b, e, {{3}}, Op::add, {}, reciprocal_or_zero), binary_op<Op::mul>);
}

Tensor attended_values(Builder& b, const Tensor& weights, const Tensor& values) {
  return sum_of_values(b, weights, values, std::nullopt);
}

// The exponentials repeat the mask's end, so that their formula shows where they are zero, and a kernel can stop there.
Tensor attend(Builder& b, const Tensor& scores, const AttentionMask& mask, const Tensor& values,
              const std::optional<Tensor>& sinks) {
  const Tensor masked = masked_scores(b, scores, mask);
  if (!mask.lengths && !mask.ahead && !sinks) return attended_values(b, attention_weights(b, masked), values);
  const Extents& shape = scores.extents;
  if (sinks) require_shape(*sinks, {shape[1]}, "the sinks");
  const Tensor greatest = greatest_scores(b, masked, sinks);
  AttentionMask ends = mask;
  ends.back.reset();
  const Tensor e = b.map(shape, [&](const Index& i) {
    return select(is_seen(ends, shape, i), apply(Op::exp, {masked(i) - greatest({i[0], i[1], i[2], 0})}), 0);
  });
  const Tensor sums = reduce(b, e, {{3}}, Op::add);
  const Tensor shares = b.map(sums.extents, [&](const Index& i) {
    return reciprocal_or_zero(sinks ? sums(i) + apply(Op::exp, {(*sinks)({i[1]}) - greatest(i)}) : sums(i));
  });
  return binary(b, sum_of_values(b, e, values, mask.lengths), shares, binary_op<Op::mul>);
}

Tensor rotate_pairs(Builder& b, const Tensor& x, const Tensor& cosines, const Tensor& sines, bool neighbours) {
  require_rank(x, 4, "the input");
  require_rank(cosines, 3, "the cosines");
  require_shape(b, sines, cosines.extents, "the sines");
  const int64_t pairs = cosines.extents[2];
  require_broadcasts_to(b, cosines, {x.extents[0], x.extents[2], pairs});
  if (const int64_t features = x.extents[3]; pairs < 1 || 2 * pairs > features)
    fail("{} features do not make {} pairs", features, pairs);
  return b.map(x.extents, [&](const Index& i) {
    const Expr pair = neighbours ? i[3] / 2 % pairs : i[3] % pairs;
    const Expr side = neighbours ? i[3] % 2 : i[3] / pairs % 2;
    const Expr partner = x({i[0], i[1], i[2], neighbours ? pair * 2 + (1 - side) : pair + (1 - side) * pairs});
    const Index angle{i[0], i[2], pair};
    const Expr turn = read_broadcast(sines, angle) * partner;
    return select(less(i[3], 2 * pairs), read_broadcast(cosines, angle) * x(i) + select(less(side, 1), -turn, turn),
                  x(i));
  });
}

Tensors linear_attention(Builder& b, const LinearAttention& form) {
  const Extents& shape = form.queries.extents;
  const int64_t heads = form.values.extents[1];
  const Tensor state = conformed(b, form.state, {shape[0], heads, shape[3], form.values.extents[3]}, "the state");
  Tensors sequences;
  const auto add = [&](const Tensor& x, int64_t features, std::string_view role) {
    sequences.push_back(
        transpose(b, conformed(b, x, {shape[0], x.extents[1], shape[2], features}, role), {2, 0, 1, 3}));
  };
  add(form.queries, shape[3], "the queries");
  add(form.keys, shape[3], "the keys");
  add(form.values, form.values.extents[3], "the values");
  if (form.decay) add(*form.decay, form.decay->extents[3] == 1 ? Extent(1) : shape[3], "the decay");
  if (form.rate) add(*form.rate, 1, "the rate");

  const Tensors ends = b.scan(shape[2], {state}, sequences, [&](const Tensors& carried, const Tensors& slices) {
    return linear_attention_step(b, form, carried[0], slices);
  });
  Tensors results{transpose(b, ends[1], {1, 2, 0, 3}), ends[0]};
  if (form.keep_states) results.push_back(transpose(b, ends[2], {1, 0, 2, 3, 4}));
  return results;
}

}  // namespace weir::ops

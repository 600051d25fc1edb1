#include "weir/ops/noise.h"

#include <algorithm>
#include <numbers>

#include "weir/ops/checks.h"
#include "weir/ops/cumulative.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// 2^32 and 2^64 over the golden ratio. Their multiples lie far apart.
constexpr uint32_t kGolden = 0x9e3779b9;
constexpr uint64_t kLongGolden = 0x9e3779b97f4a7c15;

Expr xor_shifted(const Expr& x, int bits) { return apply(Op::bit_xor, x, apply(Op::shift_right, x, bits)); }

// The permutation "triple32" from Chris Wellons's hash prospector, with one word of the key going in before it and one
// after its first round.
Expr keyed_hash(const Expr& counter, const Expr& first, const Expr& second) {
  Expr x = xor_shifted(counter + first, 17) * 0xed5ad4bbU;
  x = xor_shifted(apply(Op::bit_xor, x, second), 11) * 0xac4c1b51U;
  return xor_shifted(xor_shifted(x, 15) * 0x31848babU, 14);
}

// Another key for each word.
Tensor derived_key(Builder& b, const Tensor& key, const Expr& word) {
  return b.map({2}, [&](const Index& i) {
    return keyed_hash(word + cast(Scalar::u32, i[0]) * kGolden, key({i[0]}), key({1 - i[0]}));
  });
}

Expr fraction_at(const Tensor& key, const Expr& position) {
  const Expr bits = keyed_hash(cast(Scalar::u32, position), key({0}), key({1}));
  return cast(Scalar::f32, cast(Scalar::i32, apply(Op::shift_right, bits, 8))) * 0x1p-24;
}

}  // namespace

Tensor Noise::next_key(uint64_t node_seed) {
  if (!state_) state_ = b_.state("noise", Array::of_integers(Scalar::u32, {2}, {seed_, 0}));
  const uint64_t stream = (node_seed * kLongGolden >> 32) + static_cast<uint64_t>(++draws_);
  Tensor key = derived_key(b_, *state_, integer(Scalar::u32, static_cast<uint32_t>(stream * kLongGolden >> 32)));
  for (const Tensor& step : steps_) key = derived_key(b_, key, cast(Scalar::u32, only_element(step)));
  return key;
}

Tensor Noise::uniform(const Extents& shape, uint64_t node_seed) {
  if (element_count(shape.bounds()) > INT32_MAX) fail("noise of the shape {} has too many elements", shape.text());
  const Tensor key = next_key(node_seed);
  return b_.map(shape, [&](const Index& i) { return fraction_at(key, shape.flatten(i)); });
}

// The Box-Muller transform.
Tensor Noise::normal(const Extents& shape, uint64_t node_seed) {
  const Tensor radii = uniform(shape, node_seed);
  const Tensor turns = uniform(shape, node_seed);
  return binary(b_, radii, turns, [](const Expr& radius, const Expr& turn) {
    return apply(Op::sqrt, {-2 * apply(Op::log, {1 - radius})}) * apply(Op::cos, {turn * (2 * std::numbers::pi)});
  });
}

// A sample is the number of classes whose running sums lie at or below a uniform share of the whole sum.
Tensor Noise::categorical(const Tensor& logits, const Extent& samples, uint64_t node_seed) {
  require_float(logits);
  require_rank(logits, 2, "the input");
  const Extent& classes = logits.extents[1];
  require_index(b_, classes, 1, "the number of classes");
  require_index(b_, samples, 0, "the number of samples");
  const Tensor weights = binary(b_, logits, reduce(b_, logits, {{1}}, Op::max),
                                [](const Expr& logit, const Expr& most) { return apply(Op::exp, {logit - most}); });
  const Tensor sums = cumulative(b_, weights, {.axis = 1});
  const Tensor shares = cast_to(b_, uniform({logits.extents[0], samples}, node_seed), logits.type);
  const Tensor targets = b_.map(shares.extents, [&](const Index& i) { return shares(i) * sums({i[0], classes - 1}); });
  return b_.reduce(
      targets.extents, Op::add, {classes},
      [&](const Index& i, const Index& r) {
        return cast(Scalar::i32, less_equal(sums({i[0], r[0]}), targets(i)));
      },
      [&](const Index&, const Expr& below) { return min(below, classes - 1); });
}

Tensors Noise::in_step(const Tensor& number, const std::function<Tensors()>& body) {
  steps_.push_back(number);
  try {
    Tensors results = body();
    steps_.pop_back();
    return results;
  } catch (const Error&) {
    steps_.pop_back();
    throw;
  }
}

Graph Noise::finish_graph() const {
  if (!state_) return std::move(b_).finish();
  // When the count of runs wraps, the seed goes on to the next, so the noise does not repeat.
  const Tensor& state = *state_;
  b_.begin_layer("noise");
  b_.update(state, b_.map({2}, [&](const Index& i) {
    return state(i) + cast(Scalar::u32, equal(i[0], 1) | equal(state({1}), UINT32_MAX));
  }));
  Graph graph = std::move(b_).finish();
  if (readers_of(graph)[state.id].size() > 1) return graph;
  std::erase_if(graph.states, [&](const State& other) { return other.before == state.id; });
  return without_dead_parts(std::move(graph));
}

}  // namespace weir::ops

#include "weir/ops/cells.h"

#include <algorithm>
#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/interpolation.h"
#include "weir/ops/matrix.h"
#include "weir/ops/normalize.h"
#include "weir/ops/quantized.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Float rows for weights of either kind. Their steps are shared by all that need them, and otherwise dropped.
class Multiplicand {
 public:
  Multiplicand(Builder& b, const Tensor& x, Range range) : x_(x), ranged_(quantize_by_range(b, x, {1}, range)) {}

  Tensor times(Builder& b, const Tensor& weights, const Finish& finish = {}) const {
    return is_float(weights.type) ? dense(b, x_, weights, finish) : dense(b, ranged_, weights, finish);
  }

 private:
  Tensor x_;
  Ranged ranged_;
};

void require_rows(const Tensor& x, const Tensor& state) {
  require_rank(x, 2, "the input of a step");
  require_rank(state, 2, "the state");
  require_shape(state, {x.extents[0], state.extents[1]}, "the state");
}

Tensor gate_sum(Builder& b, const Gate& gate, const Multiplicand& x, const Multiplicand& hidden, const Tensor& cell) {
  const Tensor of_input = x.times(b, gate.input_weights, {gate.norm ? std::nullopt : gate.bias});
  Tensor sum = binary(b, of_input, hidden.times(b, gate.recurrent_weights), binary_op<Op::add>);
  require_shape(cell, sum.extents, "the state");
  if (gate.peephole) {
    require_shape(*gate.peephole, {cell.extents[1]}, "a peephole's weights");
    sum = binary(b, sum, binary(b, cell, as_reals(b, *gate.peephole), binary_op<Op::mul>), binary_op<Op::add>);
  }
  return gate.norm ? scale_and_shift(b, standardize(b, sum, {1}, 1e-8).result, *gate.norm, gate.bias) : sum;
}

Limits clip_limits(float clip) { return clip > 0 ? Limits{-clip, clip} : Limits{}; }

// In 4096ths. Each product is rounded and saturated before they are added.
Tensor quantized_gate_sum(Builder& b, const Gate& gate, const Tensor& x, const LstmState& state) {
  if (gate.peephole || gate.norm) fail("a quantized LSTM with peepholes or layer normalization is not supported");
  const Finish to_4096ths{.output = {0x1p-12F, 0}, .type = Scalar::i16};
  Finish biased = to_4096ths;
  biased.bias = gate.bias;
  const Tensor sum =
      binary(b, dense(b, x, gate.input_weights, biased), dense(b, state.hidden, gate.recurrent_weights, to_4096ths),
             [](const Expr& u, const Expr& v) { return saturate(Scalar::i16, centered(u, {}) + centered(v, {})); });
  require_shape(state.cell, sum.extents, "the state");
  return with_affine(sum, to_4096ths.output);
}

// A gate's opening times a value with that scale, as a value like `result`.
Expr gated(const Expr& opening, const Expr& value, double scale, const Tensor& result) {
  const Affine output = affine_of(result);
  const Multiplier multiplier = multiplier_for(kUnitFraction.scale * scale / output.scale);
  return to_stored(rescale(centered(opening, {}) * centered(value, {}), multiplier), result.type, output);
}

Tensor svdf_features(Builder& b, const Svdf& svdf, const Tensor& x, const Tensor& memory) {
  if (is_float(x.type)) return Multiplicand(b, x, svdf.range).times(b, svdf.feature_weights);
  const Affine kept = affine_of(memory);
  const Multiplier multiplier = multiplier_for(affine_of(x).scale * affine_of(svdf.feature_weights).scale / kept.scale);
  return dense(b, x, svdf.feature_weights, {.output = kept, .type = memory.type, .multiplier = multiplier});
}

// `memory` has axes for the batch, the filters and the ages.
Tensor svdf_output(Builder& b, const Svdf& svdf, const Tensor& memory) {
  const bool quantized = !is_float(memory.type);
  const Tensor weights = quantized ? svdf.time_weights : as_reals(b, svdf.time_weights);
  require_same_type(memory, weights);
  const Extents shape{memory.extents[0], memory.extents[1] / svdf.rank};
  if (svdf.bias) {
    require_type(*svdf.bias, quantized ? Scalar::i32 : memory.type, "the bias");
    require_shape(*svdf.bias, {shape[1]}, "the bias");
  }
  const auto term = [&](const Index& i, const Index& r) {
    const Expr filter = i[1] * svdf.rank + r[0];
    const Expr feature = memory({i[0], filter, r[1]});
    const Expr weight = weights({filter, r[1]});
    return quantized ? centered(feature, affine_of(memory)) * centered(weight, {}) : feature * weight;
  };
  return b.reduce(shape, Op::add, {svdf.rank, memory.extents[2]}, term, [&](const Index& i, const Expr& total) {
    const Expr sum = svdf.bias ? total + (*svdf.bias)({i[1]}) : total;
    if (!quantized) return svdf.activation(sum);
    const float factor = affine_of(memory).scale * affine_of(weights).scale / svdf.output.scale;
    return to_stored(rescale(sum, multiplier_for(factor)), Scalar::i8, svdf.output);
  });
}

}  // namespace

Tensor rnn_step(Builder& b, const Gate& gate, const Unary& activation, Range range, const Tensor& x,
                const Tensor& hidden) {
  require_rows(x, hidden);
  return unary(b, gate_sum(b, gate, {b, x, range}, {b, hidden, range}, hidden), activation);
}

LstmState lstm_step(Builder& b, const LstmCell& cell, const Tensor& x, const LstmState& state) {
  require_rows(x, state.hidden);
  require_same_type(x, state.cell);
  const Multiplicand input(b, x, cell.range);
  const Multiplicand hidden(b, state.hidden, cell.range);
  const auto opening = [&](const Gate& gate, const Tensor& seen) {
    return unary(b, gate_sum(b, gate, input, hidden, seen), sigmoid);
  };
  const Tensor kept = opening(cell.forget, state.cell);
  const Tensor taken =
      cell.input ? opening(*cell.input, state.cell) : unary(b, kept, [](const Expr& u) { return 1 - u; });
  const Tensor candidate = gate_sum(b, cell.candidate, input, hidden, state.cell);
  const Tensor next = b.map(state.cell.extents, [&](const Index& i) {
    return limit(kept(i) * state.cell(i) + taken(i) * cell.activation(candidate(i)), clip_limits(cell.cell_clip));
  });
  const Tensor shown =
      binary(b, opening(cell.output, next), next, [&](const Expr& u, const Expr& v) { return u * cell.activation(v); });
  if (!cell.projection) return {shown, next};
  const Finish finish{cell.projection_bias, clip_limits(cell.projection_clip)};
  return {Multiplicand(b, shown, cell.range).times(b, *cell.projection, finish), next};
}

LstmState quantized_lstm_step(Builder& b, const LstmCell& cell, const Tensor& x, const LstmState& state) {
  if (!cell.input || cell.projection) fail("a quantized LSTM with a projection or no input gate is not supported");
  require_rows(x, state.hidden);
  require_same_type(x, state.hidden);
  require_type(state.cell, Scalar::i16, "the cell's state");
  const Affine stored = affine_of(state.cell);
  const Tensor kept = int16_sigmoid(b, quantized_gate_sum(b, cell.forget, x, state));
  const Tensor taken = int16_sigmoid(b, quantized_gate_sum(b, *cell.input, x, state));
  const Tensor candidate = int16_tanh(b, quantized_gate_sum(b, cell.candidate, x, state));
  const Tensor next = b.map(state.cell.extents, [&](const Index& i) {
    const Expr sum = centered(gated(kept(i), state.cell(i), stored.scale, state.cell), {}) +
                     centered(gated(taken(i), candidate(i), kUnitFraction.scale, state.cell), {});
    const auto clip = static_cast<int>(std::fmin(double{std::max(cell.cell_clip, 0.0F)} / stored.scale, INT16_MAX));
    return saturate(Scalar::i16, cell.cell_clip > 0 ? clamp(sum, -clip, clip) : sum);
  });

  const Affine power_of_two{std::exp2(std::round(std::log2(stored.scale))), stored.zero_point};
  const Tensor squashed = int16_tanh(b, with_affine(next, power_of_two));
  const Tensor shown = int16_sigmoid(b, quantized_gate_sum(b, cell.output, x, state));
  const Tensor hidden = binary(
      b, shown, squashed, [&](const Expr& u, const Expr& v) { return gated(u, v, kUnitFraction.scale, state.hidden); });
  return {with_affine(hidden, affine_of(state.hidden)), with_affine(next, stored)};
}

SvdfStep svdf_step(Builder& b, const Svdf& svdf, const Tensor& x, const Tensor& memory) {
  require_rows(x, memory);
  require_rank(svdf.time_weights, 2, "the time weights");
  const int64_t filters = svdf.time_weights.extents[0];
  if (svdf.rank < 1 || filters % svdf.rank != 0) fail("{} filters cannot have a rank of {}", filters, svdf.rank);
  const Tensor older =
      slice(b, reshape(b, memory, {x.extents[0], filters, svdf.time_weights.extents[1]}), {{}, {}, {1}});
  const Tensor next = concatenate(b, {older, unsqueeze(b, svdf_features(b, svdf, x, memory), {2})}, 2);
  return {svdf_output(b, svdf, next), reshape(b, next, memory.extents)};
}

}  // namespace weir::ops

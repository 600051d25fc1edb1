#include "weir/ops/recurrent.h"

#include "weir/ops/checks.h"
#include "weir/ops/linear_quantization.h"
#include "weir/ops/matrix.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::ops {
namespace {

// From one step's products with x, [batch, gates * width], and the carried values to their next ones.
using Cell = std::function<Tensors(const Tensor& driven, const Tensors& carried)>;

int64_t checked_width(const Tensor& x, const Recurrence& layer, int64_t gates) {
  require_float(x);
  require_rank(x, 3, "the input");
  require_rank(layer.weights, 2, "the recurrent weights of one direction");
  const int64_t width = layer.weights.extents[1];
  require_shape(layer.weights, {gates * width, width}, "the recurrent weights of one direction");
  require_shape(layer.input_weights, {gates * width, x.extents[2]}, "the weights of one direction");
  for (const Tensor& bias : {layer.input_bias, layer.bias}) require_shape(bias, {gates * width}, "each bias");
  for (const Tensor& initial : layer.initial) require_same_type(x, initial);
  if (layer.lengths) require_integer(*layer.lengths, "the lengths");
  return width;
}

Tensor affine_rows(Builder& b, const Tensor& x, const Tensor& weights, const Tensor& addend) {
  return matrix_product(b, x, weights, {.transpose_y = true, .addend = addend});
}

Tensor as_factor(Builder& b, const Tensor& x, const Recurrence& layer) {
  return layer.dynamic_range ? through_bytes(b, x) : x;
}

Tensor both_biases(Builder& b, const Recurrence& layer) { return binary(b, layer.input_bias, layer.bias, std::plus()); }

// For element i of the hidden values.
Expr gate_at(const Tensor& gates, int64_t gate, int64_t width, Index i) {
  i[1] = i[1] + gate * width;
  return gates(i);
}

Tensors run_cell(Builder& b, const Tensor& x, const Recurrence& layer, const Tensor& bias, const Cell& cell) {
  const auto in_turn = [&](const Tensor& sequence) { return layer.reversed ? reverse(b, sequence, {0}) : sequence; };
  const Tensor zero = b.constant(Array::of_reals(x.type, {}, {0}));
  Tensors initial = layer.initial;
  for (Tensor& values : initial)
    values = conformed(b, values, {x.extents[1], layer.weights.extents[1]}, "the initial values of one direction");
  Tensors sequences;
  if (layer.lengths) {
    const Tensor lengths = conformed(b, *layer.lengths, {x.extents[1]}, "the lengths");
    const auto reaches = [&](const Expr& step, const Expr& sequence) {
      return less(step, saturate(Scalar::i32, lengths({sequence})));
    };
    const Tensor starts = b.map({x.extents[1], 1}, [&](const Index& i) { return reaches(0, i[0]); });
    for (Tensor& values : initial) values = where(b, starts, values, zero);
    sequences.push_back(
        in_turn(b.map({x.extents[0], x.extents[1], 1}, [&](const Index& i) { return reaches(i[0], i[1]); })));
  }
  sequences.push_back(affine_rows(b, as_factor(b, in_turn(x), layer), layer.input_weights, bias));
  Tensors results = b.scan(x.extents[0], initial, sequences, [&](const Tensors& carried, const Tensors& slices) {
    Tensors next = cell(slices.back(), carried);
    next.push_back(next[0]);
    if (!layer.lengths) return next;
    for (size_t k = 0; k < next.size(); ++k)
      next[k] = where(b, slices[0], next[k], k < carried.size() ? carried[k] : zero);
    return next;
  });
  results.insert(results.begin(), in_turn(results.back()));
  results.pop_back();
  return results;
}

}  // namespace

Tensors rnn(Builder& b, const Tensor& x, const Recurrence& layer) {
  checked_width(x, layer, 1);
  return run_cell(b, x, layer, both_biases(b, layer), [&](const Tensor& driven, const Tensors& carried) {
    return Tensors{unary(b, affine_rows(b, carried[0], layer.weights, driven), layer.activations[0])};
  });
}

Tensors gru(Builder& b, const Tensor& x, const Recurrence& layer, bool reset_after) {
  const int64_t width = checked_width(x, layer, 3);
  const Unary& gate = layer.activations[0];
  const Tensors weights = split(b, layer.weights, 0, {2 * width, width});
  const Tensors biases = split(b, layer.bias, 0, {2 * width, width});
  return run_cell(b, x, layer, layer.input_bias, [&](const Tensor& driven, const Tensors& carried) {
    const Tensor& hidden = carried[0];
    const Tensor recalled =
        reset_after ? affine_rows(b, hidden, layer.weights, layer.bias) : affine_rows(b, hidden, weights[0], biases[0]);
    const auto opened = [&](int64_t k, const Index& i) {
      return gate(gate_at(driven, k, width, i) + gate_at(recalled, k, width, i));
    };
    const Tensor reset = b.map(hidden.extents, [&](const Index& i) {
      return opened(1, i) * (reset_after ? gate_at(recalled, 2, width, i) : hidden(i));
    });
    const Tensor remembered = reset_after ? reset : affine_rows(b, reset, weights[1], biases[1]);
    return Tensors{b.map(hidden.extents, [&](const Index& i) {
      const Expr candidate = layer.activations[1](gate_at(driven, 2, width, i) + remembered(i));
      return (1 - opened(0, i)) * candidate + opened(0, i) * hidden(i);
    })};
  });
}

Tensors lstm(Builder& b, const Tensor& x, const Recurrence& layer, const std::optional<Tensor>& peepholes,
             bool coupled) {
  enum Gate { kInput, kOutput, kForget, kCandidate };
  const int64_t width = checked_width(x, layer, 4);
  if (peepholes) require_shape(*peepholes, {3 * width}, "the peepholes of one direction");
  return run_cell(b, x, layer, both_biases(b, layer), [&](const Tensor& driven, const Tensors& carried) {
    const Tensor gates = affine_rows(b, as_factor(b, carried[0], layer), layer.weights, driven);
    const auto opened = [&](Gate gate, const Tensor& cell, const Index& i) {
      const Expr sum = gate_at(gates, gate, width, i);
      return layer.activations[0](peepholes ? sum + (*peepholes)({i[1] + gate * width}) * cell(i) : sum);
    };
    const Tensor cell = b.map(carried[1].extents, [&](const Index& i) {
      const Expr input = opened(kInput, carried[1], i);
      const Expr forget = coupled ? 1 - input : opened(kForget, carried[1], i);
      return forget * carried[1](i) + input * layer.activations[1](gate_at(gates, kCandidate, width, i));
    });
    const Tensor hidden =
        b.map(cell.extents, [&](const Index& i) { return opened(kOutput, cell, i) * layer.activations[2](cell(i)); });
    return Tensors{hidden, cell};
  });
}

}  // namespace weir::ops

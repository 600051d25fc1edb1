// TFLite's recurrent layers. Their states are variable tensors among their inputs.
#include "weir/import/tflite/node.h"
#include "weir/ops/cells.h"
#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

ops::Unary formula_of(schema::Activation activation) {
  if (activation == schema::Activation::TANH) return ops::unary_op<Op::tanh>;
  return [limits = limits_of(activation)](const Expr& x) { return ops::limit(x, limits); };
}

template <typename Options>
ops::Range range_of(const Options& options) {
  return options.asymmetric_inputs ? ops::Range::asymmetric : ops::Range::symmetric;
}

// A layer in one direction. The first of its states is also its output.
struct Recurrence {
  std::vector<size_t> states;  // positions among the node's inputs
  std::function<Tensors(const Tensor& x, const Tensors& states)> step;
};

Extent fixed_batch(const Extent& batch) {
  if (!batch.is_fixed()) fail("its state has a fixed shape, so its batch cannot be {}, which varies", batch);
  return batch;
}

// Files may declare a state flat.
Tensors states_of(Node& node, const Recurrence& layer, const Tensor& rows) {
  Tensors states;
  for (const size_t k : layer.states)
    states.push_back(ops::reshape(node.builder, node.input(k), {fixed_batch(rows.extents[rows.rank() - 2]), -1}));
  return states;
}

void keep_states(Node& node, const Recurrence& layer, const Tensors& states) {
  for (size_t k = 0; k < layer.states.size(); ++k) {
    node.updates[layer.states[k]] = ops::reshape(node.builder, states[k], node.input(layer.states[k]).extents);
  }
}

Tensors one_step(Node& node, const Recurrence& layer) {
  const Tensor& x = node.input(0);
  ops::require_rank(x, 2, "the input");
  const Tensors states = layer.step(x, states_of(node, layer, x));
  keep_states(node, layer, states);
  return {states[0]};
}

Tensor over_sequence(Node& node, const Recurrence& layer, bool time_major, bool backwards = false) {
  Builder& b = node.builder;
  ops::require_rank(node.input(0), 3, "the input");
  const std::vector<int64_t> order{time_major ? 0 : 1, time_major ? 1 : 0, 2};
  const auto directed = [&](const Tensor& sequence) { return backwards ? ops::reverse(b, sequence, {0}) : sequence; };
  const Tensor x = directed(ops::transpose(b, node.input(0), order));
  const Tensors results =
      b.scan(x.extents[0], states_of(node, layer, x), {x}, [&](const Tensors& carried, const Tensors& slices) {
        Tensors next = layer.step(slices[0], carried);
        next.push_back(next.front());
        return next;
      });
  keep_states(node, layer, results);
  return ops::transpose(b, directed(results.back()), order);
}

template <typename Options>
Tensors both_ways(Node& node, const Options& options, const Recurrence& forward, const Recurrence& backward) {
  Tensors results{over_sequence(node, forward, options.time_major),
                  over_sequence(node, backward, options.time_major, true)};
  if (options.merge_outputs) results = {ops::concatenate(node.builder, results, 2)};
  return results;
}

// From `first` on, the inputs are the two weights, the bias and the state.
template <typename Options>
Recurrence rnn_of(Node& node, const Options& options, size_t first) {
  const ops::Gate gate{node.input(first), node.input(first + 1), node.input(first + 2)};
  return {{first + 3}, [&node, gate, options](const Tensor& x, const Tensors& states) {
            return Tensors{
                ops::rnn_step(node.builder, gate, formula_of(options.activation), range_of(options), x, states[0])};
          }};
}

Tensors rnn(Node& node) { return one_step(node, rnn_of(node, node.options<schema::RnnOptionsT>(), 1)); }

Tensors sequence_rnn(Node& node) {
  const auto options = node.options<schema::SequenceRnnOptionsT>();
  return {over_sequence(node, rnn_of(node, options, 1), options.time_major)};
}

Tensors two_way_rnn(Node& node) {
  const auto options = node.options<schema::TwoWayRnnOptionsT>();
  return both_ways(node, options, rnn_of(node, options, 1), rnn_of(node, options, 5));
}

// Where an LSTM's operands start among the inputs. The weights are those of four gates for the input and four for the
// state, three peepholes, four biases, and a projection with its bias.
struct LstmInputs {
  size_t weights = 1;
  size_t states = 18;
  std::optional<size_t> norms = 20;
};

ops::Gate gate_of(Node& node, const LstmInputs& at, size_t gate, std::optional<size_t> peephole) {
  return {node.input(at.weights + gate), node.input(at.weights + 4 + gate), node.optional_input(at.weights + 11 + gate),
          peephole ? node.optional_input(at.weights + 8 + *peephole) : std::nullopt,
          at.norms ? node.optional_input(*at.norms + gate) : std::nullopt};
}

template <typename Options>
Recurrence lstm_of(Node& node, const Options& options, const LstmInputs& at = {}) {
  const ops::LstmCell cell{node.has_input(at.weights) ? std::optional(gate_of(node, at, 0, 0)) : std::nullopt,
                           gate_of(node, at, 1, 1),
                           gate_of(node, at, 2, std::nullopt),
                           gate_of(node, at, 3, 2),
                           node.optional_input(at.weights + 15),
                           node.optional_input(at.weights + 16),
                           formula_of(options.activation),
                           options.cell_clip,
                           options.projection_clip,
                           range_of(options)};
  if (node.is_quantized() && options.activation != schema::Activation::TANH) {
    fail("a quantized LSTM with another activation than TANH is not supported");
  }
  const auto step = node.is_quantized() ? ops::quantized_lstm_step : ops::lstm_step;
  return {{at.states, at.states + 1}, [&node, cell, step](const Tensor& x, const Tensors& states) {
            const ops::LstmState next = step(node.builder, cell, x, {states[0], states[1]});
            return Tensors{next.hidden, next.cell};
          }};
}

Tensors lstm(Node& node) {
  const auto options = node.options<schema::LstmOptionsT>();
  if (options.is_basic) fail("the kernel type BASIC is not supported");
  return one_step(node, lstm_of(node, options));
}

Tensors sequence_lstm(Node& node) {
  const auto options = node.options<schema::SequenceLstmOptionsT>();
  if (options.diagonal) fail("diagonal recurrent weights are not supported");
  return {over_sequence(node, lstm_of(node, options), options.time_major)};
}

Tensors two_way_lstm(Node& node) {
  const auto options = node.options<schema::TwoWayLstmOptionsT>();
  return both_ways(node, options, lstm_of(node, options, {1, 35, std::nullopt}),
                   lstm_of(node, options, {18, 37, std::nullopt}));
}

Tensors svdf(Node& node) {
  const auto options = node.options<schema::SvdfOptionsT>();
  const ops::Svdf layer{node.input(1),
                        node.input(2),
                        node.optional_input(3),
                        options.rank,
                        formula_of(options.activation),
                        range_of(options),
                        node.is_quantized() ? node.output_affine() : ops::Affine()};
  ops::require_rank(node.input(0), 2, "the input");
  fixed_batch(node.input(0).extents[0]);
  const ops::SvdfStep step = ops::svdf_step(node.builder, layer, node.input(0), node.input(4));
  node.updates[4] = step.memory;
  return {step.output};
}

constexpr Operator kRecurrentOperators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", two_way_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", two_way_rnn},
    {"LSTM", lstm},
    {"RNN", rnn},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace weir::tflite

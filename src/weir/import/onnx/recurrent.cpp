// ONNX's RNN, GRU and LSTM.
#include "weir/ops/recurrent.h"

#include <algorithm>
#include <cctype>

#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/linear_quantization.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"

namespace weir::onnx {
namespace {

// An activation that has an alpha or a beta takes the next from the node's list, or else its default.
struct GateActivation {
  std::string_view name;
  Expr (*formula)(const Expr& x, double alpha, double beta);
  std::optional<double> alpha;
  std::optional<double> beta;
};

template <Expr (*formula)(const Expr&)>
Expr without_parameters(const Expr& x, double /*alpha*/, double /*beta*/) {
  return formula(x);
}

constexpr GateActivation kGateActivations[] = {
    {"affine", [](const Expr& x, double alpha, double beta) { return x * alpha + beta; }, 1, 0},
    {"elu", [](const Expr& x, double alpha, double) { return ops::elu(x, alpha); }, 1},
    {"hardsigmoid", ops::hard_sigmoid, 0.2, 0.5},
    {"leakyrelu", [](const Expr& x, double alpha, double) { return ops::leaky_relu(x, real(x.type(), alpha)); }, 0.01},
    {"relu", without_parameters<ops::relu>},
    {"scaledtanh", [](const Expr& x, double alpha, double beta) { return apply(Op::tanh, {x * beta}) * alpha; }, 1, 1},
    {"sigmoid", without_parameters<ops::sigmoid>},
    {"softplus", without_parameters<ops::softplus>},
    {"softsign", without_parameters<ops::softsign>},
    {"tanh", without_parameters<ops::unary_op<Op::tanh>>},
    {"thresholdedrelu", [](const Expr& x, double alpha, double) { return select(less(alpha, x), x, 0); }, 1},
};

double next_parameter(std::vector<double>& listed, std::optional<double> fallback) {
  if (!fallback || listed.empty()) return fallback.value_or(0);
  const double value = listed.front();
  listed.erase(listed.begin());
  return value;
}

// Those of each direction in turn. The clip is for gates, so an LSTM's third activation has none.
std::vector<ops::Unary> gate_activations(Node& node, const std::vector<std::string>& defaults, size_t directions) {
  std::vector<std::string> names =
      node.find<std::vector<std::string>>("activations").value_or(std::vector<std::string>());
  if (names.empty()) {
    for (size_t direction = 0; direction < directions; ++direction)
      names.insert(names.end(), defaults.begin(), defaults.end());
  }
  const size_t count = defaults.size() * directions;
  if (names.size() < count) fail("it needs {} activations, and names {}", count, names.size());
  std::vector<double> alphas = node.find<std::vector<double>>("activation_alpha").value_or(std::vector<double>());
  std::vector<double> betas = node.find<std::vector<double>>("activation_beta").value_or(std::vector<double>());
  const double clip = node.real("clip", ops::Limits().high);

  std::vector<ops::Unary> activations;
  for (size_t k = 0; k < count; ++k) {
    std::string name = names[k];
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* row = std::ranges::find(kGateActivations, name, &GateActivation::name);
    if (row == std::end(kGateActivations)) fail("the activation \"{}\" is not supported", names[k]);
    const double alpha = next_parameter(alphas, row->alpha);
    const double beta = next_parameter(betas, row->beta);
    const ops::Limits limits = k % defaults.size() < 2 ? ops::Limits{-clip, clip} : ops::Limits();
    activations.emplace_back([=](const Expr& x) { return row->formula(ops::limit(x, limits), alpha, beta); });
  }
  return activations;
}

// Reads the inputs that have an axis of directions, and runs a layer in each.
class RecurrentNode {
 public:
  // From one direction's layer, and that direction's number.
  using Run = std::function<Tensors(const Tensor& x, const ops::Recurrence& layer, int64_t direction)>;

  explicit RecurrentNode(Node& node, bool quantized = false)
      : node_(node),
        b_(node.builder),
        quantized_(quantized),
        batch_first_(node.flag("layout")),
        backwards_(node.choice<std::vector<bool>>(
            "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}})) {}

  Tensors run(const std::vector<std::string>& default_activations, size_t carried, const Run& run) {
    const Tensor x = time_first(node_.input(0));
    const std::vector<ops::Unary> activations = gate_activations(node_, default_activations, backwards_.size());
    std::vector<Tensors> results(carried + 1);
    for (int64_t direction = 0; direction < std::ssize(backwards_); ++direction) {
      ops::Recurrence layer = layer_of(x, direction, carried);
      const auto first = activations.begin() + direction * std::ssize(default_activations);
      layer.activations.assign(first, first + std::ssize(default_activations));
      const Tensors own = run(x, layer, direction);
      for (size_t k = 0; k < own.size(); ++k) results[k].push_back(ops::unsqueeze(b_, own[k], {-3}));
    }
    Tensors outputs;
    for (const Tensors& directions : results) {
      const Tensor joined = ops::concatenate(b_, directions, -3);
      const bool all_steps = outputs.empty();
      outputs.push_back(batch_first_ && all_steps ? ops::transpose(b_, joined, {2, 0, 1, 3})
                        : all_steps               ? joined
                                                  : time_first(joined));
    }
    return outputs;
  }

  Tensor of_direction(const Tensor& all, size_t rank, int64_t direction, std::string_view role) const {
    ops::require_rank(all, rank, role);
    if (all.extents[0] != std::ssize(backwards_)) {
      fail("{} must have {} directions, and the shape is {}", role, backwards_.size(), all.extents.text());
    }
    return ops::rearrange(b_, all, {all.extents.begin() + 1, all.extents.end()}, [&](Index i) {
      i.insert(i.begin(), direction);
      return i;
    });
  }

 private:
  // Exchanges the first two axes if the batch comes first.
  Tensor time_first(const Tensor& x) const {
    ops::require_rank(x, 3, "the input and the initial values");
    return batch_first_ ? ops::transpose(b_, x, {1, 0, 2}) : x;
  }

  // Input 1 or 2. Quantized ones are transposed, and have their scales and zero points from input 8 on.
  Tensor weights_of(size_t k, int64_t direction, std::string_view role) const {
    if (!quantized_) return of_direction(node_.input(k), 3, direction, role);
    const auto own = [&](size_t input) {
      return of_direction(node_.input(input), std::max<size_t>(node_.input(input).rank(), 1), direction, role);
    };
    const Tensor stored = ops::transpose(b_, of_direction(node_.input(k), 3, direction, role), {1, 0});
    return ops::dequantize_linear(b_, stored, {own(6 + 2 * k), own(7 + 2 * k)});
  }

  ops::Recurrence layer_of(const Tensor& x, int64_t direction, size_t carried) {
    const auto zeros = [&](const Extents& shape) { return ops::filled(b_, shape, real(x.type, 0)); };
    ops::Recurrence layer{.input_weights = weights_of(1, direction, "the weights"),
                          .weights = weights_of(2, direction, "the recurrent weights"),
                          .lengths = node_.optional_input(4),
                          .reversed = backwards_[direction],
                          .dynamic_range = quantized_};
    const int64_t rows = layer.weights.extents[0];
    const int64_t width = layer.weights.extents[1];
    if (node_.integer("hidden_size", width) != width) fail("hidden_size is not the {} that the weights have", width);
    const Tensor biases =
        node_.has_input(3) ? of_direction(node_.input(3), 2, direction, "the biases") : zeros({2 * rows});
    ops::require_shape(biases, {2 * rows}, "the biases of one direction");
    const Tensors halves = ops::split(b_, biases, 0, {rows, rows});
    layer.input_bias = halves[0];
    layer.bias = halves[1];
    for (size_t k = 5; k < 5 + carried; ++k) {
      layer.initial.push_back(node_.has_input(k)
                                  ? of_direction(time_first(node_.input(k)), 3, direction, "the initial values")
                                  : zeros({x.extents[1], width}));
    }
    return layer;
  }

  Node& node_;
  Builder& b_;
  bool quantized_;
  bool batch_first_;
  std::vector<bool> backwards_;  // by direction
};

Tensors rnn(Node& node) {
  return RecurrentNode(node).run({"Tanh"}, 1, [&](const Tensor& x, const ops::Recurrence& layer, int64_t) {
    return ops::rnn(node.builder, x, layer);
  });
}

Tensors gru(Node& node) {
  return RecurrentNode(node).run({"Sigmoid", "Tanh"}, 1, [&](const Tensor& x, const ops::Recurrence& layer, int64_t) {
    return ops::gru(node.builder, x, layer, node.flag("linear_before_reset"));
  });
}

template <bool quantized>
Tensors lstm(Node& node) {
  RecurrentNode recurrent(node, quantized);
  return recurrent.run({"Sigmoid", "Tanh", "Tanh"}, 2,
                       [&](const Tensor& x, const ops::Recurrence& layer, int64_t direction) {
                         std::optional<Tensor> peepholes = node.optional_input(7);
                         if (peepholes) peepholes = recurrent.of_direction(*peepholes, 2, direction, "the peepholes");
                         return ops::lstm(node.builder, x, layer, peepholes, node.flag("input_forget"));
                       });
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", gru},
    {"LSTM", lstm<false>},
    {"RNN", rnn},
    {"com.microsoft.DynamicQuantizeLSTM", lstm<true>},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace weir::onnx

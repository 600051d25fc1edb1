// ONNX's softmaxes and normalizations, and the losses that follow a softmax.
#include "weir/import/onnx/arrays.h"
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/gather.h"
#include "weir/ops/normalize.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"

namespace weir::onnx {
namespace {

double epsilon_of(Node& node) { return node.real("epsilon", 1e-5F); }

std::vector<size_t> trailing_axes(Node& node, int64_t fallback) {
  const size_t rank = node.input(0).rank();
  return ops::axes_from(ops::axis_in(node.integer("axis", fallback), rank), rank);
}

// Before version 13, all the axes from `axis` on count as one.
std::vector<size_t> softmax_axes(Node& node) {
  if (node.opset < 13) return trailing_axes(node, 1);
  return {ops::axis_in(node.integer("axis", -1), node.input(0).rank())};
}

Tensors softmax(Node& node) { return {ops::softmax(node.builder, node.input(0), softmax_axes(node))}; }
Tensors log_softmax(Node& node) { return {ops::log_softmax(node.builder, node.input(0), softmax_axes(node))}; }

Tensors hardmax(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  const std::vector<size_t> axes = softmax_axes(node);
  if (x.extents.product() == 0) return {x};
  Extents shape = x.extents;
  const auto first = shape.begin() + static_cast<ptrdiff_t>(axes[0]);
  *first = Extents(first, first + std::ssize(axes)).product();
  shape.erase(first + 1, first + std::ssize(axes));
  const Tensor best =
      ops::index_of_extreme(b, ops::reshape(b, x, shape), {Op::max, axes[0], false, false, Scalar::i32});
  const auto number = [&](double value) { return b.constant(Array::of_reals(x.type, {}, {value})); };
  return {ops::reshape(b, ops::one_hot(b, best, {axes[0], shape[axes[0]], number(1), number(0)}), x.extents)};
}

// With spatial = 0, each element of a sample has parameters of its own.
Tensors batch_norm(Node& node) {
  Builder& b = node.builder;
  node.ignore({"momentum"});
  node.require_zero("training_mode");
  if (node.output_count > 1) fail("the outputs for training are not supported");
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 1, "the input");
  const Tensor samples = node.flag("spatial", true) && x.rank() > 1 ? x : ops::reshape(b, x, {x.extents[0], -1});
  const auto parameter = [&](size_t k) { return ops::reshape(b, ops::cast_to(b, node.input(k), x.type), {-1}); };
  const ops::BatchNorm norm{parameter(1), parameter(2), parameter(3), parameter(4), epsilon_of(node)};
  return {ops::reshape(b, ops::batch_norm(b, samples, 1, norm), x.extents)};
}

// Statistics are worked out in the input's type, or in float32 if that is wider. `stash_type` is what they leave in.
Tensors layer_norm(Node& node) {
  Builder& b = node.builder;
  const auto input = [&](size_t k) { return ops::widened(b, node.input(k)); };
  const ops::Standardized standard = ops::standardize(b, input(0), trailing_axes(node, -1), epsilon_of(node));
  const Tensor result =
      ops::scale_and_shift(b, standard.result, input(1), node.has_input(2) ? std::optional(input(2)) : std::nullopt);
  const Scalar stash = scalar_of(node.integer("stash_type", 1));
  return {ops::cast_to(b, result, node.input(0).type), ops::cast_to(b, standard.mean, stash),
          ops::cast_to(b, standard.factor, stash)};
}

// The result has the scale's type.
Tensors rms_norm(Node& node) {
  Builder& b = node.builder;
  node.ignore({"stash_type"});
  const Tensor x = ops::widened(b, node.input(0));
  const Tensor scale = ops::widened(b, node.input(1));
  const Tensor normal =
      ops::binary(b, x, ops::reciprocal_rms(b, x, trailing_axes(node, -1), epsilon_of(node)), ops::binary_op<Op::mul>);
  return {ops::cast_to(b, ops::scale_and_shift(b, ops::cast_to(b, normal, scale.type), scale, {}), node.input(1).type)};
}

// By inputs 1 and 2, which have a value for each position on axis 1.
Tensor scaled_by_channel(Node& node, const Tensor& x) {
  Extents shape(x.rank() - 1, 1);
  shape[0] = x.extents[1];
  return ops::scale_and_shift(node.builder, x, ops::reshape(node.builder, node.input(1), shape),
                              ops::reshape(node.builder, node.input(2), shape));
}

Tensor standardized_channels(Node& node, const Tensor& x) {
  return ops::standardize(node.builder, x, ops::axes_from(2, x.rank()), epsilon_of(node)).result;
}

Tensors instance_norm(Node& node) {
  ops::require_rank_at_least(node.input(0), 3, "the input");
  return {scaled_by_channel(node, standardized_channels(node, node.input(0)))};
}

// Before version 21, the scale and shift were for each group rather than for each channel.
Tensors group_norm(Node& node) {
  node.ignore({"stash_type"});
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 2, "the input");
  const int64_t groups = node.integer("num_groups");
  const int64_t channels = x.extents[1];
  if (groups < 1 || channels % groups != 0) fail("{} channels do not make {} groups", channels, groups);
  Extents shape = x.extents;
  shape[1] = channels / groups;
  shape.insert(shape.begin() + 1, groups);
  const Tensor standard = standardized_channels(node, ops::reshape(node.builder, x, shape));
  if (node.opset < 21) return {ops::reshape(node.builder, scaled_by_channel(node, standard), x.extents)};
  return {scaled_by_channel(node, ops::reshape(node.builder, standard, x.extents))};
}

// Here epsilon is added after the square root.
Tensors mean_variance_norm(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  ops::require_float(x);
  const Shape axes = node.find<Shape>("axes").value_or(Shape{0, 2, 3});
  const ops::Over over{axes.empty() ? ops::axes_from(0, x.rank()) : ops::axes_in(axes, x.rank())};
  const double epsilon = node.real("epsilon", 1e-9F);
  const Tensor deviation = ops::binary(b, x, ops::mean(b, x, over), ops::binary_op<Op::sub>);
  return {
      ops::binary(b, deviation, ops::mean(b, deviation, over, ops::square),
                  [&](const Expr& u, const Expr& variance) { return u / (apply(Op::sqrt, {variance}) + epsilon); })};
}

Tensors lp_norm(Node& node) {
  const Tensor& x = node.input(0);
  ops::require_float(x);
  const int64_t p = node.integer("p", 2);
  const Tensor norm = ops::norm(node.builder, x, {{ops::axis_in(node.integer("axis", -1), x.rank())}}, p);
  return {
      ops::binary(node.builder, x, norm, [](const Expr& u, const Expr& n) { return select(equal(n, 0), 0, u / n); })};
}

Tensors local_response_norm(Node& node) {
  const int64_t size = node.integer("size");
  ops::require_index(size, 1, "the size");
  const ops::LocalResponse norm{1,
                                (size - 1) / 2,
                                size / 2,
                                node.real("bias", 1),
                                node.real("alpha", 1e-4F) / static_cast<double>(size),
                                node.real("beta", 0.75)};
  return {ops::local_response_norm(node.builder, node.input(0), norm)};
}

// Of log-probabilities with their classes on axis 1, given the labels in input 1 and each class's weight in input 2.
Tensor likelihood_loss(Node& node, const Tensor& logs) {
  Builder& b = node.builder;
  ops::require_float(logs);
  ops::require_rank_at_least(logs, 2, "the input");
  const Tensor& labels = node.input(1);
  Extents shape = logs.extents;
  shape.erase(shape.begin() + 1);
  ops::require_shape(b, labels, shape, "the labels");
  if (logs.extents[1] == 0) fail("there are no classes");
  ops::require_index(b, logs.extents[1], 1, "the number of classes");
  if (node.has_input(2)) ops::require_shape(b, node.input(2), {logs.extents[1]}, "the weights");

  const std::optional<int64_t> ignored = node.find<int64_t>("ignore_index");
  const auto label = [&](const Index& i) { return ops::position_in(labels(i), logs.extents[1]); };
  const auto counted = [&](const Index& i, const Expr& value) {
    return ignored ? select(equal(cast(Scalar::i64, labels(i)), *ignored), 0, value) : value;
  };
  const Tensor weights = b.map(shape, [&](const Index& i) {
    return counted(i, node.has_input(2) ? node.input(2)({label(i)}) : real(logs.type, 1));
  });
  Tensor losses = b.map(shape, [&](const Index& i) {
    Index at = i;
    at.insert(at.begin() + 1, label(i));
    return counted(i, -logs(at) * weights(i));
  });

  enum class Summary { mean, sum, none };
  const auto summary =
      node.choice<Summary>("reduction", {{"mean", Summary::mean}, {"sum", Summary::sum}, {"none", Summary::none}});
  if (summary == Summary::none) return losses;
  const auto sum = [&](const Tensor& x) { return ops::reduce(b, x, {ops::axes_from(0, x.rank()), false}, Op::add); };
  return summary == Summary::sum ? sum(losses) : ops::binary(b, sum(losses), sum(weights), ops::divide);
}

Tensors negative_log_likelihood(Node& node) { return {likelihood_loss(node, node.input(0))}; }

Tensors cross_entropy(Node& node) {
  const Tensor logs = ops::log_softmax(node.builder, node.input(0), {ops::axis_in(1, node.input(0).rank())});
  return {likelihood_loss(node, logs), logs};
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", batch_norm},
    {"GroupNormalization", group_norm},
    {"Hardmax", hardmax},
    {"InstanceNormalization", instance_norm},
    {"LRN", local_response_norm},
    {"LayerNormalization", layer_norm, Halves::stored},
    {"LogSoftmax", log_softmax},
    {"LpNormalization", lp_norm},
    {"MeanVarianceNormalization", mean_variance_norm},
    {"NegativeLogLikelihoodLoss", negative_log_likelihood},
    {"RMSNormalization", rms_norm, Halves::stored},
    {"Softmax", softmax},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
};

}  // namespace

std::span<const Operator> normalization_operators() { return kNormalizationOperators; }

}  // namespace weir::onnx

// ONNX's operators that sort, select, scatter, accumulate and transform.
#include "weir/import/onnx/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/cumulative.h"
#include "weir/ops/determinant.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/fourier.h"
#include "weir/ops/masks.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/scatter.h"
#include "weir/ops/sort.h"
#include "weir/ops/suppression.h"
#include "weir/ops/unique.h"

namespace weir::onnx {
namespace {

template <Op combine>
Tensors cumulative(Node& node) {
  const size_t axis = ops::axis_in(node.integer_input(1), node.input(0).rank());
  return {ops::cumulative(node.builder, node.input(0), {combine, axis, node.flag("exclusive"), node.flag("reverse")})};
}

Tensors top_k(Node& node) {
  node.ignore({"sorted"});
  const Tensor& x = node.input(0);
  const size_t axis = ops::axis_in(node.integer("axis", -1), x.rank());
  const auto direction = node.flag("largest", true) ? ops::Direction::descending : ops::Direction::ascending;
  const ops::Sorted sorted = node.opset < 10 ? ops::top_k(node.builder, x, axis, node.integer("k"), direction)
                                             : ops::top_k(node.builder, x, axis, node.input(1), direction);
  return {sorted.values, ops::cast_to(node.builder, sorted.indices, Scalar::i64)};
}

// For bool, a sum or a maximum is `or`, and a product or a minimum is `and`.
ops::Binary scatter_reduction(Node& node) {
  const bool logical = node.input(0).type == Scalar::boolean;
  const auto either = ops::binary_op<Op::bit_or>;
  const auto both = ops::binary_op<Op::bit_and>;
  return node.choice<ops::Binary>("reduction", {{"none", {}},
                                                {"add", logical ? either : ops::binary_op<Op::add>},
                                                {"mul", logical ? both : ops::binary_op<Op::mul>},
                                                {"max", logical ? either : ops::maximum},
                                                {"min", logical ? both : ops::minimum}});
}

Tensors scatter_elements(Node& node) {
  const size_t axis = ops::axis_in(node.integer("axis", 0), node.input(0).rank());
  return {
      ops::scatter_elements(node.builder, node.input(0), axis, node.input(1), node.input(2), scatter_reduction(node))};
}

Tensors scatter_nd(Node& node) {
  return {ops::scatter_nd(node.builder, node.input(0), node.input(1), node.input(2), scatter_reduction(node))};
}

Tensors tensor_scatter(Node& node) {
  const Tensor& cache = node.input(0);
  const size_t axis = ops::axis_in(node.integer("axis", -2), cache.rank());
  const Tensor starts = node.has_input(2) ? node.input(2) : ops::filled(node.builder, {cache.extents[0]}, Expr(0));
  const bool circular = node.choice<bool>("mode", {{"linear", false}, {"circular", true}});
  return {ops::scatter_run(node.builder, cache, axis, starts, node.input(1), circular)};
}

Tensors determinant(Node& node) { return {ops::determinant(node.builder, node.input(0))}; }

Tensors dft(Node& node) {
  const Tensor& x = node.input(0);
  const int64_t axis = node.opset < 20 ? node.integer("axis", 1) : node.has_input(2) ? node.integer_input(2) : -2;
  ops::Fourier form{
      .axis = ops::axis_in(axis, x.rank()), .inverse = node.flag("inverse"), .one_sided = node.flag("onesided")};
  const Extent& extent = x.extents[form.axis];
  form.length = node.has_input(1)                ? Extent(node.integer_input(1))
                : form.inverse && form.one_sided ? 2 * (extent - 1)
                                                 : extent;
  return {ops::fourier(node.builder, x, form)};
}

Tensors stft(Node& node) {
  // PyTorch leaves out a real signal's last axis.
  const Tensor signal = node.input(0).rank() == 2 ? ops::unsqueeze(node.builder, node.input(0), {2}) : node.input(0);
  ops::require_rank(signal, 3, "the signal");
  const std::optional<Tensor> window = node.optional_input(2);
  const int64_t length = node.has_input(3) ? Extent(node.integer_input(3))
                         : window          ? window->extents.product()
                                           : signal.extents[1];
  const Tensor frames = ops::frames_of(node.builder, signal, length, node.integer_input(1), window);
  return {ops::fourier(node.builder, frames, {.axis = 2, .length = length, .one_sided = node.flag("onesided", true)})};
}

Tensors non_max_suppression(Node& node) {
  Builder& b = node.builder;
  const Tensor boxes = node.flag("center_point_box") ? ops::boxes_from_centers(b, node.input(0))
                                                     : ops::boxes_from_corners(b, node.input(0));
  const Tensor& scores = node.input(1);
  ops::require_rank(scores, 3, "the scores");
  const Extent& count = scores.extents[2];
  const Extent limit = node.has_input(2) ? node.extent_input(2, Interval{0, count.bound()}) : Extent(0);
  const Tensor overlap_limit = node.has_input(3) ? node.input(3) : b.constant(Array::of_reals(Scalar::f32, {}, {0}));
  const ops::Selection chosen =
      ops::suppress(b, boxes, scores, {min(max(limit, 0), count), overlap_limit, node.optional_input(4)});
  return {ops::selected_rows(b, chosen, node.options.pad_nms && !chosen.indices.data)};
}

Tensors nonzero(Node& node) {
  return {ops::transpose(node.builder, ops::marked_coordinates(node.builder, node.input(0)), {1, 0})};
}

// Input 0 and the axis to work along. Without one, the input is flattened.
std::pair<Tensor, size_t> along_optional_axis(Node& node) {
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  if (!axis) return {ops::reshape(node.builder, node.input(0), {-1}), 0};
  return {node.input(0), ops::axis_in(*axis, node.input(0).rank())};
}

Tensors compress(Node& node) {
  const auto [x, axis] = along_optional_axis(node);
  return {ops::compress(node.builder, x, axis, node.input(1))};
}

Tensors unique(Node& node) {
  const auto [x, axis] = along_optional_axis(node);
  const ops::Distinct distinct = ops::unique(node.builder, x, axis, node.flag("sorted", true));
  Tensors results{distinct.values};
  for (const Tensor& list : {distinct.firsts, distinct.inverse, distinct.counts}) {
    results.push_back(ops::cast_to(node.builder, list, Scalar::i64));
  }
  return results;
}

constexpr Operator kAlgorithmOperators[] = {
    {"Compress", compress, Halves::stored},
    {"CumProd", cumulative<Op::mul>},
    {"CumSum", cumulative<Op::add>},
    {"DFT", dft},
    {"Det", determinant},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", nonzero},
    {"STFT", stft},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter, Halves::stored},
    {"TopK", top_k},
    {"Unique", unique, Halves::stored},
};

}  // namespace

std::span<const Operator> algorithm_operators() { return kAlgorithmOperators; }

}  // namespace weir::onnx

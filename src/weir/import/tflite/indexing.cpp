// TFLite's operators that pick elements by position.
#include <algorithm>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/gather.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

Tensors gather(Node& node) {
  const auto options = node.options<schema::GatherOptionsT>();
  const Tensor& indices = node.input(1);
  const size_t batch_rank =
      options.batch_dims < 0 ? ops::axis_in(options.batch_dims, indices.rank()) : options.batch_dims;
  return {
      ops::gather(node.builder, node.input(0), ops::axis_in(options.axis, node.input(0).rank()), indices, batch_rank)};
}

Tensors gather_nd(Node& node) { return {ops::gather_nd(node.builder, node.input(0), node.input(1))}; }

// Quantized rows become floats only once they are picked, so the table stays small. Each may have a scale of its own.
Tensors embedding_lookup(Node& node) {
  Builder& b = node.builder;
  const Tensor& table = node.input(1);
  ops::require_rank(node.input(0), 1, "the indices");
  ops::require_rank_at_least(table, 1, "the table");
  const Tensor rows = ops::gather(b, table, 0, node.input(0));
  if (is_float(table.type) || !is_float(node.output_type())) return {rows};
  ops::require_type(table, Scalar::i8, "a quantized table");
  const std::vector<float> stored = ops::scales_along(table, 0);
  if (table.quantization->zero_point != 0) fail("a quantized table must have a zero point of 0");
  const Tensor scales = b.constant(Array::of_reals(Scalar::f32, {std::ssize(stored)}, {stored.begin(), stored.end()}));
  return {b.map(rows.extents, [&](const Index& i) {
    return cast(Scalar::f32, rows(i)) * scales({ops::position_in(node.input(0)({i[0]}), scales.extents[0])});
  })};
}

Tensors one_hot(Node& node) {
  const size_t axis = ops::axis_in(node.options<schema::OneHotOptionsT>().axis, node.input(0).rank() + 1);
  return {ops::one_hot(node.builder, node.input(0), {axis, node.extent_input(1), node.input(2), node.input(3)})};
}

// How many of the boundaries are at or below each element.
Tensors bucketize(Node& node) {
  const std::vector<float> stored = node.options<schema::BucketizeOptionsT>().boundaries;
  if (!std::ranges::is_sorted(stored)) fail("its boundaries are not sorted");
  const Tensor& x = node.plain_input(0);
  const Tensor boundaries =
      node.builder.constant(Array::of_reals(Scalar::f32, {std::ssize(stored)}, {stored.begin(), stored.end()}));
  const Scalar common = x.type == Scalar::f64 ? Scalar::f64 : Scalar::f32;
  return {node.builder.reduce(x.extents, Op::add, boundaries.extents, [&](const Index& i, const Index& r) {
    return select(less(cast(common, x(i)), cast(common, boundaries(r))), Expr(0), Expr(1));
  })};
}

Tensors reverse_sequences(Node& node) {
  const auto options = node.options<schema::ReverseSequenceOptionsT>();
  const Tensor& x = node.input(0);
  return {ops::reverse_sequences(node.builder, x, ops::axis_in(options.axis, x.rank()),
                                 ops::axis_in(options.batch_axis, x.rank()), node.input(1))};
}

constexpr Operator kIndexingOperators[] = {
    {"BUCKETIZE", bucketize},
    {"EMBEDDING_LOOKUP", embedding_lookup},
    {"GATHER", gather, Complex::moved},
    {"GATHER_ND", gather_nd},
    {"ONE_HOT", one_hot},
    {"REVERSE_SEQUENCE", reverse_sequences},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace weir::tflite

// TFLite's operators that put elements at positions: scatters, segments and diagonals.
#include <algorithm>

#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/ops/scatter.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

// Updates to one place add up.
Tensors scatter_nd(Node& node) {
  const Tensor& updates = node.input(1);
  const Tensor zeros = ops::filled(node.builder, node.extents_input(2), integer(updates.type, 0));
  const auto combine = updates.type == Scalar::boolean ? ops::binary_op<Op::bit_or> : ops::binary_op<Op::add>;
  return {ops::scatter_nd(node.builder, zeros, node.input(0), updates, combine)};
}

// Indices with fewer than two axes point into a vector. One value may serve them all.
Tensors sparse_to_dense(Node& node) {
  Builder& b = node.builder;
  const Tensor indices = node.input(0).rank() < 2 ? ops::reshape(b, node.input(0), {-1, 1}) : node.input(0);
  const Tensor background = ops::filled(b, node.extents_input(1), ops::only_element(node.input(3)));
  return {ops::scatter_nd(b, background, indices, ops::expand(b, node.input(2), {indices.extents[0]}))};
}

// The ids cover the first axes of the data. What has a negative one goes to a spare segment, which is cut off.
Tensors combine_segments(Node& node, const Extent& count, const Expr& start, const ops::Binary& combine) {
  Builder& b = node.builder;
  const Tensor& x = node.plain_input(0);
  const Tensor& ids = node.input(1);
  ops::require_type(ids, Scalar::i32, "the segment ids");
  ops::require_rank_at_least(x, ids.rank(), "the data");
  ops::require_index(b, count, 0, "the number of segments");
  Extents shape(x.extents.begin() + std::ssize(ids.extents), x.extents.end());
  shape.insert(shape.begin(), count + 1);
  const Tensor places = ops::unary(b, ids, [&](const Expr& id) { return select(less(id, 0), count, id); });
  const Tensor all = ops::scatter_nd(b, ops::filled(b, shape, start), ops::unsqueeze(b, places, {-1}), x, combine);
  return {ops::split(b, all, 0, {count, 1})[0]};
}

// The largest id sets the size of the result. Ids from data start at 0 and skip none, which bounds it.
Extent sorted_segment_count(Node& node) {
  Builder& b = node.builder;
  const Tensor& ids = node.input(1);
  ops::require_type(ids, Scalar::i32, "the segment ids");
  if (ids.data) return ids.data->size() == 0 ? 0 : std::ranges::max(ids.data->integers()) + 1;
  const Extent most = ids.extents.product();
  const Tensor largest = ops::reduce(b, ids, {ops::axes_from(0, ids.rank()), false}, Op::max);
  const Extent count = b.as_extents(largest, Interval{-1, most.bound()})[0] + 1;
  b.require(less_equal(count.expr(), most), "the segment ids must start at 0 and skip none");
  return min(count, most.bound());
}

Tensors sum_sorted_segments(Node& node) {
  return combine_segments(node, sorted_segment_count(node), integer(node.input(0).type, 0), ops::binary_op<Op::add>);
}

// An empty segment has the largest or least finite value, not an infinity.
template <Op combine>
Tensors unsorted_segments(Node& node) {
  const Scalar type = node.input(0).type;
  if (type != Scalar::f32) ops::require_type(node.input(0), Scalar::i32, "the data");
  const double most = type == Scalar::f32 ? double{std::numeric_limits<float>::max()} : double{INT32_MAX};
  const double least = type == Scalar::f32 ? -most : INT32_MIN;
  const double start = combine == Op::max ? least : combine == Op::min ? most : combine == Op::mul ? 1 : 0;
  return combine_segments(node, node.extent_input(2), real(type, start), ops::binary_op<combine>);
}

Tensors with_diagonal(Node& node, const Tensor& matrices, const Tensor& diagonal) {
  ops::require_rank_at_least(matrices, 2, "the matrices");
  ops::require_same_type(matrices, diagonal);
  Extents shape(matrices.extents.begin(), matrices.extents.end() - 1);
  shape.back() = min(shape.back(), matrices.extents.back());
  const Tensor values = ops::conformed(node.builder, diagonal, shape, "the diagonal");
  return {node.builder.map(matrices.extents, [&](const Index& i) {
    Index along(i.begin(), i.end() - 1);
    along.back() = min(along.back(), shape.back().bound() - 1);
    return select(equal(i[i.size() - 2], i.back()), values(along), matrices(i));
  })};
}

Tensors set_diagonal(Node& node) { return with_diagonal(node, node.input(0), node.input(1)); }

Tensors diagonal_matrices(Node& node) {
  const Tensor& diagonal = node.input(0);
  ops::require_rank_at_least(diagonal, 1, "the diagonal");
  Extents shape = diagonal.extents;
  shape.push_back(diagonal.extents.back());
  return with_diagonal(node, ops::filled(node.builder, shape, integer(diagonal.type, 0)), diagonal);
}

constexpr Operator kScatterOperators[] = {
    {"MATRIX_DIAG", diagonal_matrices},
    {"MATRIX_SET_DIAG", set_diagonal},
    {"SCATTER_ND", scatter_nd},
    {"SEGMENT_SUM", sum_sorted_segments},
    {"SPARSE_TO_DENSE", sparse_to_dense},
    {"UNSORTED_SEGMENT_MAX", unsorted_segments<Op::max>},
    {"UNSORTED_SEGMENT_MIN", unsorted_segments<Op::min>},
    {"UNSORTED_SEGMENT_PROD", unsorted_segments<Op::mul>},
    {"UNSORTED_SEGMENT_SUM", unsorted_segments<Op::add>},
};

}  // namespace

std::span<const Operator> scatter_operators() { return kScatterOperators; }

}  // namespace weir::tflite

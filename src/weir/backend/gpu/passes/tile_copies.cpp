#include "weir/backend/gpu/passes/tile_copies.h"

#include <algorithm>

#include "weir/backend/gpu/passes/alignment.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir::gpu {
namespace {

Slice in_stage(const Expr& stage, const Expr& element, int lanes) {
  Slice slice{element.name(), element.args(), {element.type().scalar, lanes}};
  slice.index.insert(slice.index.begin(), stage);
  return slice;
}

// Whether the variable moves the index by one along this axis, counted from the last, and along no other.
bool steps_along(const Index& index, size_t from_last, const std::string& variable) {
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (stride_in(index[axis], variable) != (axis + from_last + 1 == index.size() ? 1 : 0)) return false;
  }
  return from_last < index.size();
}

// The same condition, in which a term that is less than the unit and never carries can drop out.
Expr coarsened(const Expr& condition, int64_t unit) {
  return transform(condition, [&](const Expr& e) {
    if ((e.op() != Op::less && e.op() != Op::less_equal) || e.arg(0).type() != Scalar::i32) return e;
    return e.op() == Op::less ? less((e.arg(0) - e.arg(1)) / unit, 0) : less_equal(0, (e.arg(1) - e.arg(0)) / unit);
  });
}

std::optional<Stmt> in_vectors_of(int lanes, const TileCopy& copy, const Expr& stage) {
  std::vector<Axis> axes = copy.axes;
  Axis& last = axes.back();
  if (last.extent % lanes != 0) return std::nullopt;
  last.extent /= lanes;
  const Axis lane{"", lanes};  // No variable has this name.
  const Ranges ranges = ranges_of({last, lane}, copy.ranges);
  const auto at = [&](const Expr& e, const Expr& offset) {
    return simplify(substitute(e, {{last.name, variable(last.name) * lanes + offset}}), ranges);
  };
  const Bytes element = size_of(copy.to.type());
  const auto is_vector = [&](const Expr& access, const Buffer& buffer, Bytes start) {
    return steps_along(at(access, variable(lane.name)).args(), 0, lane.name) &&
           alignment_at(start, flatten(at(access, 0).args(), shape_of(buffer)), element) >= lanes * element;
  };
  if (bytes_of(copy.tile) % (lanes * element) != 0 || !is_vector(copy.to, copy.tile, lanes * element) ||
      !is_vector(copy.from, copy.array, copy.alignment) ||
      uses(at(coarsened(copy.guard, lanes), variable(lane.name)), lane.name)) {
    return std::nullopt;
  }
  const Slice to = in_stage(stage, at(copy.to, 0), lanes);
  const Intrinsic one{
      Primitive::copy_async, {to, {copy.array.name, at(copy.from, 0).args(), to.type}}, {at(copy.guard, 0)}};
  return loops_over(axes, {one}, Loop::parallel).front();
}

}  // namespace

std::optional<TileCopy> as_tile_copy(const ParallelNest& nest, const Buffers& buffers, const Ranges& ranges) {
  const auto* store = nest.body.size() == 1 ? std::get_if<Store>(&nest.body.front()) : nullptr;
  if (store == nullptr || nest.axes.empty() || nest.parallel < nest.axes.size()) return std::nullopt;
  const Expr& value = store->value;
  const bool padded = value.op() == Op::select && value.arg(2) == constant(value.type(), {});
  TileCopy copy{nest.axes, load(value.type(), store->buffer, store->index), padded ? value.arg(1) : value,
                padded ? value.arg(0) : conjunction({})};
  const auto is_axis = [&](const Expr& e) { return std::ranges::count(nest.axes, e.name(), &Axis::name) > 0; };
  if (copy.from.op() != Op::load || value.type().lanes > 1 || copy.guard.reads_data() ||
      std::ranges::any_of(copy.from.args(), &Expr::reads_data) ||
      std::ranges::any_of(copy.to.args(), &Expr::reads_data) ||
      !std::ranges::all_of(find_all(copy.to, Op::variable), is_axis)) {
    return std::nullopt;
  }
  copy.tile = buffers.at(copy.to.name());
  copy.array = buffers.at(copy.from.name());
  copy.ranges = ranges_of(nest.axes, ranges);
  return copy.tile.memory == Memory::workgroup ? std::optional(std::move(copy)) : std::nullopt;
}

std::optional<Stmt> in_vectors(const TileCopy& copy, const Expr& stage, const Gpu& gpu) {
  const Bytes element = size_of(copy.to.type());
  for (Bytes bytes = gpu.vector_bytes; bytes >= std::max(kRegisterBytes, element); bytes /= 2) {
    if (std::optional<Stmt> nest = in_vectors_of(static_cast<int>(bytes / element), copy, stage)) return nest;
  }
  return std::nullopt;
}

std::optional<Stmt> in_bulk(const TileCopy& copy, const Expr& stage, const Slice& arrival) {
  const Shape box = shape_of(copy.axes);
  const Shape shape = shape_of(copy.array);
  const Index& source = copy.from.args();
  const Bytes element = size_of(copy.to.type());
  if (box.size() != 2 || box != shape_of(copy.tile) || copy.to.args() != index_of(copy.axes) ||
      std::ranges::max(box) > kLongestBulk || box[0] % kMatrixRows != 0 || box[1] * element % kMatrixRowBytes != 0 ||
      shape.size() > kMostBulkAxes || !steps_along(source, 1, copy.axes[0].name) ||
      !steps_along(source, 0, copy.axes[1].name)) {
    return std::nullopt;
  }
  const Expr corner = simplify(substitute(copy.from, {{copy.axes[0].name, 0}, {copy.axes[1].name, 0}}), copy.ranges);
  if (alignment_at(copy.alignment, corner.args().back(), element) < kMatrixRowBytes ||
      shape.back() * element % kMatrixRowBytes != 0 || element_count(shape) == 0) {
    return std::nullopt;
  }
  // Where the guard holds the load is inside the array, so it is enough that the guard asks for nothing more.
  std::vector<Expr> edges;
  for (size_t axis = 0; axis < shape.size(); ++axis) edges.push_back(within(source[axis], 0, shape[axis]));
  edges = conjuncts(simplify(conjunction(edges), copy.ranges));
  for (const Expr& condition : conjuncts(simplify(copy.guard, copy.ranges))) {
    if (std::ranges::count(edges, condition) == 0) return std::nullopt;
  }
  const Slice to = in_stage(stage, with_args(copy.to, {0, 0}), 1);
  return Intrinsic{Primitive::copy_bulk, {to, arrival, {copy.array.name, corner.args(), to.type}}, {box[0], box[1], 0}};
}

}  // namespace weir::gpu

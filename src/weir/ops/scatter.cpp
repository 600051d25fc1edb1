#include "weir/ops/scatter.h"

#include "weir/graph/sums.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Any element may get all of a line's updates, so in a long sum each has a low part, in `lows`.
Function line_updates(Scalar type, const Lines& lines, int64_t count, int64_t columns, const Binary& combine) {
  const Shape shape{lines.outer, lines.length, lines.inner};
  FunctionBuilder f("scatter");
  const Elements x = f.input("x", type, shape);
  const Elements positions = f.input("positions", Scalar::i32, {lines.outer, count, columns});
  const Elements updates = f.input("updates", type, {lines.outer, count, lines.inner});
  const Elements y = f.output("y", type, shape);
  const bool carries = needs_carries(Op::add, type, count) && combine && combine(y(), updates()) == y() + updates();
  const Elements lows = carries ? f.output("lows", type, shape) : Elements{};
  for_each_line(f, lines, [&](const Expr& a, const Expr& c) {
    f.loop("k", 0, lines.length, [&](const Expr& k) {
      f.set(y(a, k, c), x(a, k, c));
      if (carries) f.set(lows(a, k, c), 0);
    });
    f.loop("j", 0, count, [&](const Expr& j) {
      const Expr k = f.let("k", positions(a, j, c % columns));
      const Expr there = y(a, k, c);
      const Expr update = updates(a, j, c);
      f.when(less_equal(0, k), [&] {
        if (!carries) return f.set(there, combine ? combine(there, update) : update);
        const Expr high = f.let("high", there);
        const Expr low = f.let("low", lows(a, k, c) + update);
        f.set(there, high + low);
        f.set(lows(a, k, c), left_after_carry(high, low, there));
      });
    });
  });
  return std::move(f).finish();
}

// Each line takes its own updates. `positions` has an i32 for each update, or for each that all inner lines share:
// inside the line, or -1 to drop it.
Tensor scatter_lines(Builder& b, const Tensor& x, const Lines& lines, const Tensor& positions, const Tensor& updates,
                     const Binary& combine) {
  const int64_t count = element_count(updates.shape) / (lines.outer * lines.inner);
  const int64_t columns = element_count(positions.shape) / (lines.outer * count);
  const Function function = line_updates(x.type, lines, count, columns, combine);
  Tensor result = reshape(b, b.call(function, {x, positions, updates})[0], x.shape);
  result.quantization = x.quantization;
  return result;
}

Expr is_on_axis(const Expr& index, int64_t extent) { return within(saturate(Scalar::i32, index), -extent, extent); }

// The positions first, first + step, ... on one axis.
struct Progression {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 1;
};

// One for each coordinate, if the tuples go through a box in row-major order.
std::optional<std::vector<Progression>> listed_box(const Array& indices, const Shape& extents) {
  const int64_t rank = std::ssize(extents);
  const int64_t tuples = indices.size() / rank;
  const auto at = [&](int64_t tuple, int64_t axis) {
    return floor_mod(indices.at(tuple * rank + axis).integer, extents[axis]);
  };
  std::vector<Progression> box(rank);
  int64_t stride = 1;
  for (int64_t axis = rank; axis-- > 0;) {
    Progression& along = box[axis];
    along.first = at(0, axis);
    if (stride < tuples) along.step = std::max<int64_t>(1, at(stride, axis) - along.first);
    along.count = (at(tuples - 1, axis) - along.first) / along.step + 1;
    if (along.count < 1) return std::nullopt;
    for (int64_t tuple = 0; tuple < tuples; ++tuple) {
      if (at(tuple, axis) != along.first + tuple / stride % along.count * along.step) return std::nullopt;
    }
    stride *= along.count;
  }
  return stride == tuples ? std::optional(box) : std::nullopt;
}

Tensor scatter_box(Builder& b, const Tensor& x, const std::vector<Progression>& box, const Tensor& updates,
                   const Binary& combine) {
  Shape shape = x.shape;
  for (size_t axis = 0; axis < box.size(); ++axis) shape[axis] = box[axis].count;
  const Tensor patch = reshape(b, updates, shape);
  Tensor result = b.map(x.shape, [&](const Index& i) {
    Index in_patch = i;
    std::vector<Expr> inside;
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const auto [first, step, count] = box[axis];
      inside.push_back(within(i[axis], first, first + (count - 1) * step + 1) & equal((i[axis] - first) % step, 0));
      in_patch[axis] = (i[axis] - first) / step;
    }
    return select(conjunction(inside), combine ? combine(x(i), patch(in_patch)) : patch(in_patch), x(i));
  });
  result.quantization = x.quantization;
  return result;
}

}  // namespace

Tensor scatter_elements(Builder& b, const Tensor& x, size_t axis, const Tensor& indices, const Tensor& updates,
                        const Binary& combine) {
  require_same_type(x, updates);
  require_rank(indices, x.rank(), "the indices");
  require_shape(updates, indices.shape, "the updates");
  require_indices(b, indices, {x.shape[axis]});
  const Shape shape = with_extent(x.shape, axis, indices.shape[axis]);
  for (size_t other = 0; other < x.rank(); ++other) {
    if (indices.shape[other] > shape[other]) {
      fail("indices of shape {} reach outside the shape {}", shape_text(indices.shape), shape_text(x.shape));
    }
  }
  if (element_count(indices.shape) == 0) return x;

  // The lines that the indices do not reach get updates that are dropped.
  const auto is_listed = [&](const Index& i) {
    std::vector<Expr> inside;
    for (size_t k = 0; k < i.size(); ++k) inside.push_back(less(i[k], indices.shape[k]));
    return conjunction(inside);
  };
  const Tensor positions = b.map(shape, [&](const Index& i) {
    const Expr position = select(is_on_axis(indices(i), x.shape[axis]), position_in(indices(i), x.shape[axis]), -1);
    return select(is_listed(i), position, -1);
  });
  const Tensor padded = b.map(shape, [&](const Index& i) { return select(is_listed(i), updates(i), 0); });
  return scatter_lines(b, x, lines_along(x.shape, axis), positions, padded, combine);
}

Tensor scatter_nd(Builder& b, const Tensor& x, const Tensor& indices, const Tensor& updates, const Binary& combine) {
  require_same_type(x, updates);
  require_rank_at_least(indices, 1, "the indices");
  require_rank_at_least(x, static_cast<size_t>(indices.shape.back()), "the input");
  const Shape listed(indices.shape.begin(), indices.shape.end() - 1);
  const Shape extents(x.shape.begin(), x.shape.begin() + indices.shape.back());
  const Shape rest(x.shape.begin() + indices.shape.back(), x.shape.end());
  Shape shape = listed;
  shape.insert(shape.end(), rest.begin(), rest.end());
  require_shape(updates, shape, "the updates");
  require_indices(b, indices, extents);
  if (element_count(shape) == 0) return x;
  if (const auto box = indices.data && !extents.empty() ? listed_box(*indices.data, extents) : std::nullopt) {
    return scatter_box(b, x, *box, updates, combine);
  }

  const Tensor positions = b.map(listed, [&](const Index& i) {
    Index coordinates;
    std::vector<Expr> inside;
    for (const int64_t extent : extents) {
      Index at = i;
      at.emplace_back(std::ssize(coordinates));
      inside.push_back(is_on_axis(indices(at), extent));
      coordinates.push_back(position_in(indices(at), extent));
    }
    return select(conjunction(inside), flatten(coordinates, extents), -1);
  });
  return scatter_lines(b, x, {1, element_count(extents), element_count(rest)}, positions, updates, combine);
}

Tensor scatter_run(Builder& b, const Tensor& x, size_t axis, const Tensor& starts, const Tensor& run, bool circular) {
  require_same_type(x, run);
  require_rank(run, x.rank(), "the update");
  if (axis == 0) fail("the first axis is the batch, so the sequence cannot lie along it");
  const int64_t extent = x.shape[axis];
  require_shape(run, with_extent(x.shape, axis, std::min(run.shape[axis], extent)), "the update");
  require_integer(starts, "the indices");
  require_shape(starts, {x.shape[0]}, "the indices");
  if (element_count(run.shape) == 0) return x;
  return b.map(x.shape, [&](const Index& i) {
    const Expr start = cast(Scalar::i64, starts({i[0]}));
    const Expr offset = i[axis] - cast(Scalar::i32, circular ? start % extent : clamp(start, -extent, extent));
    Index in_run = i;
    in_run[axis] = circular ? offset % extent : offset;
    return select(within(in_run[axis], 0, run.shape[axis]), run(in_run), x(i));
  });
}

}  // namespace weir::ops

#include "weir/ops/scatter.h"

#include "weir/graph/sums.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/ops/cache.h"
#include "weir/ops/checks.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Any element may get all of a line's updates, so in a long sum each has a low part, in `lows`.
Function line_updates(Scalar type, const Lines& lines, const Extent& count, const Extent& columns,
                      const Binary& combine) {
  const Extents shape{lines.outer, lines.length, lines.inner};
  FunctionBuilder f("scatter");
  const Elements x = f.input("x", type, shape);
  const Elements positions = f.input("positions", Scalar::i32, {lines.outer, count, columns});
  const Elements updates = f.input("updates", type, {lines.outer, count, lines.inner});
  const Elements y = f.output("y", type, shape);
  const bool carries =
      needs_carries(Op::add, type, count.bound()) && combine && combine(y(), updates()) == y() + updates();
  const Elements lows = carries ? f.output("lows", type, shape) : Elements{};
  for_each_line(f, lines, [&](const Expr& a, const Expr& c) {
    f.loop("k", 0, lines.length, [&](const Expr& k) {
      f.set(y(a, k, c), x(a, k, c));
      if (carries) f.set(lows(a, k, c), 0);
    });
    f.loop("j", 0, count, [&](const Expr& j) {
      const Expr k = f.let("k", positions(a, j, columns.is_fixed() ? c % columns : c));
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

// Each line takes its own updates, which are `count` by `lines.inner`. `positions` is `count` by `columns`: it has an
// i32 for each update, or for each that all inner lines share. That is inside the line, or -1 to drop the update.
Tensor scatter_lines(Builder& b, const Tensor& x, const Lines& lines, const Extent& count, const Extent& columns,
                     const Tensor& positions, const Tensor& updates, const Binary& combine) {
  const Function function = line_updates(x.type, lines, count, columns, combine);
  Tensor result = reshape(b, b.call(function, {x, positions, updates})[0], x.extents);
  result.quantization = x.quantization;
  return result;
}

Expr is_on_axis(const Expr& index, const Extent& extent) {
  return within(saturate(Scalar::i32, index), -extent, extent);
}

std::string demand_on_updates(const Extents& shape, const Tensor& updates) {
  return fmt::format("the updates must have the shape {}, not {}", shape.text(), updates.extents.text());
}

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
  Extents shape = x.extents;
  for (size_t axis = 0; axis < box.size(); ++axis) shape[axis] = box[axis].count;
  const Tensor patch = reshape(b, updates, shape);
  Tensor result = b.map(x.extents, [&](const Index& i) {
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
  const Extents listed = b.agree(indices.extents, updates.extents, demand_on_updates(indices.extents, updates));
  require_indices(b, indices, {x.extents[axis]});
  const Extents shape = with_extent(x.extents, axis, listed[axis]);
  for (size_t other = 0; other < x.rank(); ++other) {
    if (!maybe_less(shape[other], listed[other])) continue;
    b.require(less_equal(listed[other], shape[other]),
              fmt::format("indices of shape {} reach outside the shape {}", listed.text(), x.extents.text()));
  }
  if (listed.product() == 0) return x;

  // The lines that the indices do not reach get updates that are dropped.
  const auto is_listed = [&](const Index& i) {
    std::vector<Expr> inside;
    for (size_t k = 0; k < i.size(); ++k) {
      if (listed[k] != shape[k]) inside.push_back(less(i[k], listed[k]));
    }
    return conjunction(inside);
  };
  const Tensor positions = b.map(shape, [&](const Index& i) {
    const Expr position = select(is_on_axis(indices(i), x.extents[axis]), position_in(indices(i), x.extents[axis]), -1);
    return select(is_listed(i), position, -1);
  });
  const Tensor padded = b.map(shape, [&](const Index& i) { return select(is_listed(i), updates(i), 0); });
  const Lines lines = lines_along(x.extents, axis);
  return scatter_lines(b, x, lines, listed[axis], lines.inner, positions, padded, combine);
}

Tensor scatter_nd(Builder& b, const Tensor& x, const Tensor& indices, const Tensor& updates, const Binary& combine) {
  require_same_type(x, updates);
  require_rank_at_least(indices, 1, "the indices");
  const int64_t depth = indices.extents.back();
  require_rank_at_least(x, static_cast<size_t>(depth), "the input");
  const Extents listed(indices.extents.begin(), indices.extents.end() - 1);
  const Extents extents(x.extents.begin(), x.extents.begin() + depth);
  const Extents rest(x.extents.begin() + depth, x.extents.end());
  Extents shape = listed;
  shape.insert(shape.end(), rest.begin(), rest.end());
  const Tensor values = conformed(b, updates, shape, "the updates");
  require_indices(b, indices, extents);
  if (shape.product() == 0) return x;
  const bool may_be_box = indices.data && !extents.empty() && extents.is_fixed();
  if (const auto box = may_be_box ? listed_box(*indices.data, extents.fixed()) : std::nullopt) {
    return scatter_box(b, x, *box, values, combine);
  }

  const Tensor positions = b.map(listed, [&](const Index& i) {
    Index coordinates;
    std::vector<Expr> inside;
    for (const Extent& extent : extents) {
      Index at = i;
      at.emplace_back(std::ssize(coordinates));
      inside.push_back(is_on_axis(indices(at), extent));
      coordinates.push_back(position_in(indices(at), extent));
    }
    return select(conjunction(inside), extents.flatten(coordinates), -1);
  });
  return scatter_lines(b, x, {1, extents.product(), rest.product()}, listed.product(), 1, positions, values, combine);
}

Tensor scatter_run(Builder& b, const Tensor& x, size_t axis, const Tensor& starts, const Tensor& run, bool circular) {
  require_same_type(x, run);
  require_rank(run, x.rank(), "the update");
  if (axis == 0) fail("the first axis is the batch, so the sequence cannot lie along it");
  const Extent& extent = x.extents[axis];
  const Extent length = run.extents[axis];
  require_shape(b, run, with_extent(x.extents, axis, always_less(extent, length) ? extent : length), "the update");
  if (maybe_less(extent, length)) b.require(less_equal(length, extent), "the update must not be longer than the cache");
  require_integer(starts, "the indices");
  require_shape(b, starts, {x.extents[0]}, "the indices");
  if (run.extents.product() == 0) return x;
  if (!circular) return with_rows(b, x, run, axis, extent, [&](const Index& i) { return starts({i[0]}); });
  return b.map(x.extents, [&](const Index& i) {
    Index in_run = i;
    in_run[axis] = (i[axis] - cast(Scalar::i32, cast(Scalar::i64, starts({i[0]})) % extent)) % extent;
    return select(within(in_run[axis], 0, length), run(in_run), x(i));
  });
}

}  // namespace weir::ops

#include "weir/ops/rearrange.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Extents with_rest_filled(Extents shape, const Extent& count) {
  const auto rest = std::ranges::find(shape, Extent(-1));
  if (rest == shape.end()) return shape;
  *rest = 1;
  const Extent others = shape.product();
  const bool divides = others.bound() > 0 && !(count.is_fixed() && others.is_fixed() && count % others != 0);
  *rest = divides ? count / others : Extent(-1);
  if (!divides) fail("{} elements cannot take the shape {}", count, shape.text());
  return shape;
}

Image<Extent> blocked_image(const Tensor& x, Layout layout, int64_t block) {
  require_rank(x, 4, "the input");
  require_index(block, 1, "the block size");
  return as_image(x.extents, layout);
}

// Whether `squeeze` drops an axis. `named` is empty, or says so itself.
bool is_squeezed(Builder& b, const Tensor& x, size_t axis, const std::vector<size_t>& named) {
  const Extent& extent = x.extents[axis];
  if (named.empty() && !extent.is_fixed()) {
    b.require(apply(Op::not_equal, extent.expr(), 1),
              fmt::format("{} must not be 1, or the rank would change", extent));
  }
  if (named.empty() || !std::ranges::binary_search(named, axis)) return named.empty() && extent == 1;
  if (extent == 1) return true;
  if (extent.is_fixed()) fail("axis {} of the shape {} cannot be squeezed", axis, x.extents.text());
  b.agree(extent, Extent(1), fmt::format("axis {} of the shape {} must be 1 to be squeezed", axis, x.extents.text()));
  return true;
}

}  // namespace

Tensor rearrange(Builder& b, const Tensor& x, const Extents& shape, const std::function<Index(Index)>& source) {
  Tensor result = b.map(shape, [&](const Index& i) { return x(source(i)); });
  if (x.quantization && x.quantization->scales.size() == 1) result.quantization = x.quantization;
  return result;
}

Tensor reshape(Builder& b, const Tensor& x, Extents shape) {
  const Extent count = x.extents.product();
  shape = with_rest_filled(std::move(shape), count);
  if (shape == x.extents) return x;
  const Extent wanted = shape.product();
  if (wanted != count) {
    if (wanted.is_fixed() && count.is_fixed()) fail("{} elements cannot take the shape {}", count, shape.text());
    b.agree(count, wanted,
            fmt::format("the shapes {} and {} must have as many elements", x.extents.text(), shape.text()));
  }
  return rearrange(b, x, shape, [&](const Index& i) {
    const Index source = index_before_reshape(x.extents, shape, i);
    return wanted == count ? source : within_bounds(x, source);
  });
}

Tensor conformed(Builder& b, const Tensor& x, const Extents& shape, std::string_view role) {
  if (x.extents == shape) return x;
  b.agree(x.extents, shape, fmt::format("{} must have the shape {}, not {}", role, shape.text(), x.extents.text()));
  return rearrange(b, x, shape, [&](const Index& i) { return within_bounds(x, i); });
}

Index within_bounds(const Tensor& x, Index index) {
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (x.extents[axis].bound() == 0) fail("an empty axis has nothing to index");
    index[axis] = min(index[axis], x.extents[axis].bound() - 1);
  }
  return index;
}

Tensor squeeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  const std::vector<size_t> named = axes_in(axes, x.rank());
  Extents shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (!is_squeezed(b, x, axis, named)) shape.push_back(x.extents[axis]);
  }
  return reshape(b, x, shape);
}

Tensor unsqueeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  const std::vector<size_t> added = axes_in(axes, x.rank() + axes.size());
  if (added.size() != axes.size()) fail("the axes [{}] repeat", fmt::join(axes, ", "));
  Extents shape = x.extents;
  for (const size_t axis : added) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  return reshape(b, x, shape);
}

Tensor transpose(Builder& b, const Tensor& x, const std::vector<int64_t>& order) {
  if (order.size() != x.rank() || axes_in(order, x.rank()).size() != x.rank()) {
    fail("[{}] is not an order of {} axes", fmt::join(order, ", "), x.rank());
  }
  std::vector<size_t> from;
  Extents shape;
  for (const int64_t axis : order) {
    from.push_back(axis_in(axis, x.rank()));
    shape.push_back(x.extents[from.back()]);
  }
  if (std::is_sorted(from.begin(), from.end())) return x;
  return rearrange(b, x, shape, [&](const Index& i) {
    Index source(i.size());
    for (size_t axis = 0; axis < i.size(); ++axis) source[from[axis]] = i[axis];
    return source;
  });
}

Tensor swap_axes(Builder& b, const Tensor& x, size_t first, size_t second) {
  std::vector<int64_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first], order[second]);
  return transpose(b, x, order);
}

Tensor expand(Builder& b, const Tensor& x, const Extents& shape) {
  // An extent n that may be 1 spreads to one such as n + m, which is never less, as the masks of decoders do.
  Extents own = x.extents;
  for (size_t back = 1; back <= std::min(own.size(), shape.size()); ++back) {
    Extent& from = own[own.size() - back];
    const Extent& to = shape[shape.size() - back];
    if (from.is_fixed() || to.is_fixed() || from == to || from.least() > 1 || maybe_less(to, from)) continue;
    b.require(equal(from, 1) | equal(from, to),
              fmt::format("the shape {} must expand to {}", x.extents.text(), shape.text()));
    from = to;
  }
  const Extents expanded = broadcast_shapes(b, own, shape);
  if (expanded == x.extents) return x;
  return rearrange(b, x, expanded, [&](const Index& i) {
    Index index = broadcast_index(own, i);
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (own[axis] != x.extents[axis]) index[axis] = min(index[axis], x.extents[axis] - 1);
    }
    return index;
  });
}

Tensor tile(Builder& b, const Tensor& x, const Extents& repeats) {
  if (repeats.size() != x.rank()) fail("there are {} repeat counts for {} axes", repeats.size(), x.rank());
  Extents shape = x.extents;
  for (size_t axis = 0; axis < x.rank(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  if (shape == x.extents) return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) {
      if (repeats[axis] != 1) i[axis] = i[axis] % max(x.extents[axis], 1);
    }
    return i;
  });
}

Tensor reverse(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  return rearrange(b, x, x.extents, [&](Index i) {
    for (const size_t axis : axes_in(axes, x.rank())) i[axis] = x.extents[axis] - 1 - i[axis];
    return i;
  });
}

Tensor depth_to_space(Builder& b, const Tensor& x, Layout layout, int64_t block, BlockOrder order) {
  Image<Extent> shape = blocked_image(x, layout, block);
  shape.channel = whole_blocks(b, shape.channel, block * block);
  for (Extent& extent : shape.spatial) extent = extent * block;
  return rearrange(b, x, in_order(shape, layout), [&](const Index& i) {
    Image<Expr> at = as_image(i, layout);
    const Expr in_block = at.spatial[0] % block * block + at.spatial[1] % block;
    at.channel = order == BlockOrder::block_first ? in_block * shape.channel + at.channel
                                                  : at.channel * (block * block) + in_block;
    for (Expr& position : at.spatial) position = position / block;
    return in_order(at, layout);
  });
}

Tensor space_to_depth(Builder& b, const Tensor& x, Layout layout, int64_t block, BlockOrder order) {
  Image<Extent> shape = blocked_image(x, layout, block);
  const bool block_first = order == BlockOrder::block_first;
  const Extents channel_digits =
      block_first ? Extents{block, block, shape.channel} : Extents{shape.channel, block, block};
  shape.channel = channel_digits.product();
  for (Extent& extent : shape.spatial) extent = whole_blocks(b, extent, block);
  return rearrange(b, x, in_order(shape, layout), [&](const Index& i) {
    const Image<Expr> at = as_image(i, layout);
    Index digits = channel_digits.unflatten(at.channel);
    if (!block_first) std::rotate(digits.begin(), digits.begin() + 1, digits.end());
    const Index position{at.spatial[0] * block + digits[0], at.spatial[1] * block + digits[1]};
    return in_order<Expr>({at.outer, position, digits[2]}, layout);
  });
}

}  // namespace weir::ops

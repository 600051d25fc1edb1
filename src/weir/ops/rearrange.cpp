#include "weir/ops/rearrange.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Shape with_open_extent_filled(Shape shape, int64_t count) {
  const auto open = std::find(shape.begin(), shape.end(), -1);
  if (open == shape.end()) return shape;
  *open = 1;
  const int64_t others = element_count(shape);
  *open = others > 0 && count % others == 0 ? count / others : -1;
  if (*open < 0) fail("{} elements cannot take the shape {}", count, shape_text(shape));
  return shape;
}

Image<int64_t> blocked_image(const Tensor& x, Layout layout, int64_t block) {
  require_rank(x, 4, "the input");
  require_index(block, 1, "the block size");
  return as_image(x.shape, layout);
}

int64_t exact_quotient(int64_t extent, int64_t divisor) {
  if (extent % divisor != 0) fail("an extent of {} does not divide into blocks of {}", extent, divisor);
  return extent / divisor;
}

}  // namespace

Tensor rearrange(Builder& b, const Tensor& x, const Shape& shape, const std::function<Index(Index)>& source) {
  Tensor result = b.map(shape, [&](const Index& i) { return x(source(i)); });
  if (x.quantization && x.quantization->scales.size() == 1) result.quantization = x.quantization;
  return result;
}

Tensor reshape(Builder& b, const Tensor& x, Shape shape) {
  const int64_t count = element_count(x.shape);
  shape = with_open_extent_filled(std::move(shape), count);
  if (element_count(shape) != count) fail("{} elements cannot take the shape {}", count, shape_text(shape));
  if (shape == x.shape) return x;
  return rearrange(b, x, shape, [&](const Index& i) { return unflatten(flatten(i, shape), x.shape); });
}

Tensor squeeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  const std::vector<size_t> named = axes_in(axes, x.rank());
  Shape shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool dropped = named.empty() ? x.shape[axis] == 1 : std::binary_search(named.begin(), named.end(), axis);
    if (dropped && x.shape[axis] != 1) fail("axis {} of the shape {} cannot be squeezed", axis, shape_text(x.shape));
    if (!dropped) shape.push_back(x.shape[axis]);
  }
  return reshape(b, x, shape);
}

Tensor unsqueeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  const std::vector<size_t> added = axes_in(axes, x.rank() + axes.size());
  if (added.size() != axes.size()) fail("the axes [{}] repeat", fmt::join(axes, ", "));
  Shape shape = x.shape;
  for (const size_t axis : added) shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis), 1);
  return reshape(b, x, shape);
}

Tensor transpose(Builder& b, const Tensor& x, const std::vector<int64_t>& order) {
  if (order.size() != x.rank() || axes_in(order, x.rank()).size() != x.rank()) {
    fail("[{}] is not an order of {} axes", fmt::join(order, ", "), x.rank());
  }
  std::vector<size_t> from;
  Shape shape;
  for (const int64_t axis : order) {
    from.push_back(axis_in(axis, x.rank()));
    shape.push_back(x.shape[from.back()]);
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

Tensor expand(Builder& b, const Tensor& x, const Shape& shape) {
  const Shape expanded = broadcast_shapes(x.shape, shape);
  if (expanded == x.shape) return x;
  return rearrange(b, x, expanded, [&](const Index& i) { return broadcast_index(x.shape, i); });
}

Tensor tile(Builder& b, const Tensor& x, const std::vector<int64_t>& repeats) {
  if (repeats.size() != x.rank()) fail("there are {} repeat counts for {} axes", repeats.size(), x.rank());
  Shape shape = x.shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) shape[axis] = checked_multiply(shape[axis], repeats[axis]);
  if (shape == x.shape) return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] % x.shape[axis];
    return i;
  });
}

Tensor reverse(Builder& b, const Tensor& x, const std::vector<int64_t>& axes) {
  return rearrange(b, x, x.shape, [&](Index i) {
    for (const size_t axis : axes_in(axes, x.rank())) i[axis] = x.shape[axis] - 1 - i[axis];
    return i;
  });
}

Tensor depth_to_space(Builder& b, const Tensor& x, Layout layout, int64_t block, BlockOrder order) {
  Image<int64_t> shape = blocked_image(x, layout, block);
  shape.channel = exact_quotient(shape.channel, block * block);
  for (int64_t& extent : shape.spatial) extent = checked_multiply(extent, block);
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
  Image<int64_t> shape = blocked_image(x, layout, block);
  const bool block_first = order == BlockOrder::block_first;
  const Shape channel_digits = block_first ? Shape{block, block, shape.channel} : Shape{shape.channel, block, block};
  shape.channel = element_count(channel_digits);
  for (int64_t& extent : shape.spatial) extent = exact_quotient(extent, block);
  return rearrange(b, x, in_order(shape, layout), [&](const Index& i) {
    const Image<Expr> at = as_image(i, layout);
    Index digits = unflatten(at.channel, channel_digits);
    if (!block_first) std::rotate(digits.begin(), digits.begin() + 1, digits.end());
    const Index position{at.spatial[0] * block + digits[0], at.spatial[1] * block + digits[1]};
    return in_order<Expr>({at.outer, position, digits[2]}, layout);
  });
}

}  // namespace weir::ops

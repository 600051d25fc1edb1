#include "weir/ops/checks.h"

#include <set>

#include "weir/support/error.h"

namespace weir::ops {

size_t axis_in(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis {} is outside a tensor of rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> axes_in(const std::vector<int64_t>& axes, size_t rank) {
  std::set<size_t> different;
  for (const int64_t axis : axes) different.insert(axis_in(axis, rank));
  return {different.begin(), different.end()};
}

std::vector<size_t> axes_from(size_t first, size_t rank) {
  std::vector<size_t> axes;
  for (size_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

void require_type(const Tensor& x, Scalar type, std::string_view role) {
  if (x.type != type) fail("{} must be {}; {} is not supported", role, numpy_name(type), numpy_name(x.type));
}

void require_rank(const Tensor& x, size_t rank, std::string_view role) {
  if (x.rank() != rank) fail("{} must have rank {}, not the shape {}", role, rank, x.extents.text());
}

void require_rank_at_least(const Tensor& x, size_t rank, std::string_view role) {
  if (x.rank() < rank) fail("{} must have rank {} or more, not the shape {}", role, rank, x.extents.text());
}

void require_shape(const Tensor& x, const Extents& shape, std::string_view role) {
  if (x.extents != shape) fail("{} must have the shape {}, not {}", role, shape.text(), x.extents.text());
}

void require_shape(Builder& b, const Tensor& x, const Extents& shape, std::string_view role) {
  if (x.extents == shape) return;
  const std::string demand = fmt::format("{} must have the shape {}, not {}", role, shape.text(), x.extents.text());
  if (b.agree(shape, x.extents, demand).bounds() != shape.bounds()) fail("{}, whose bounds are lower", demand);
}

void require_float(const Tensor& x) {
  if (!is_float(x.type)) fail("{} operands are not supported", numpy_name(x.type));
}

void require_integer(const Tensor& x, std::string_view role) {
  if (!is_integer(x.type)) fail("{} must be integers, not {}", role, numpy_name(x.type));
}

void require_same_type(const Tensor& x, const Tensor& y) {
  if (x.type != y.type) fail("the operands have different types, {} and {}", numpy_name(x.type), numpy_name(y.type));
}

void require_index(int64_t value, int64_t low, std::string_view role) {
  constexpr int64_t kLimit = int64_t{1} << 28;
  if (value < std::max(low, -kLimit) || value > kLimit) fail("{} cannot be {}", role, value);
}

void require_index(Builder& b, const Extent& value, int64_t low, std::string_view role) {
  require_index(value.bound(), low, role);
  if (value.least() < low) b.require(less_equal(low, value.expr()), fmt::format("{} must be {} or more", role, low));
}

Extent whole_blocks(Builder& b, const Extent& extent, int64_t block) {
  const Extent rest = extent % block;
  if (rest.least() > 0) fail("an extent of {} does not divide into blocks of {}", extent, block);
  if (rest != 0) b.require(equal(rest.expr(), 0), fmt::format("{} must be a multiple of {}", extent, block));
  return extent / block;
}

}  // namespace weir::ops

#include "weir/ops/uneven.h"

#include <algorithm>

#include "weir/ir/simplify.h"
#include "weir/ops/lines.h"

namespace weir::ops {
namespace {

Tensor in_corner_of(Builder& b, const Tensor& x, const Extents& shape) {
  if (shape == x.extents) return x;
  Tensor result = b.map(shape, [&](const Index& i) {
    std::vector<Expr> inside;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      if (x.extents[axis] != shape[axis]) inside.push_back(less(i[axis], x.extents[axis]));
    }
    return x.extents.product() == 0 ? integer(x.type, 0) : select(conjunction(inside), x(i), 0);
  });
  result.quantization = x.quantization;
  return result;
}

}  // namespace

std::vector<UnevenAxis> uneven_axes(const Tensors& these, const Tensors& those) {
  const auto are_akin = [](const Tensor& x, const Tensor& y) { return x.type == y.type && x.rank() == y.rank(); };
  if (!std::ranges::equal(these, those, are_akin)) return {};
  std::vector<UnevenAxis> uneven;
  for (size_t k = 0; k < these.size(); ++k) {
    for (size_t axis = 0; axis < these[k].rank(); ++axis) {
      const Extent& one = these[k].extents[axis];
      const Extent& other = those[k].extents[axis];
      const int64_t least = std::max<int64_t>(std::min(one.least(), other.least()), 0);
      if (one != other) uneven.push_back({k, axis, {least, std::max(one.bound(), other.bound())}});
    }
  }
  return uneven;
}

Tensors evened(Builder& b, Tensors results, const std::vector<UnevenAxis>& uneven) {
  std::vector<Extents> shapes;
  for (const Tensor& result : results) shapes.push_back(result.extents);
  for (const auto& [k, axis, range] : uneven) {
    b.require(within(shapes[k][axis], range.min, range.max + 1),
              fmt::format("an extent of {} must stay in {}..{}", shapes[k][axis], range.min, range.max));
    results.push_back(b.as_tensor({shapes[k][axis]}, Scalar::i32));
    shapes[k][axis] = range.max;
  }
  for (size_t k = 0; k < shapes.size(); ++k) results[k] = in_corner_of(b, results[k], shapes[k]);
  return results;
}

Tensors trimmed(Builder& b, Tensors results, const std::vector<UnevenAxis>& uneven) {
  const size_t count = results.size() - uneven.size();
  size_t next = count;
  for (const auto& [k, axis, range] : uneven) {
    results[k] = leading(b, results[k], with_extent(results[k].extents, axis, b.as_extents(results[next++], range)[0]));
  }
  results.resize(count);
  return results;
}

}  // namespace weir::ops

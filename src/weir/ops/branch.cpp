#include "weir/ops/branch.h"

#include <algorithm>

#include "weir/ir/simplify.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/lines.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

struct UnevenAxis {
  size_t result = 0;
  size_t axis = 0;
  Interval range;
};

// None if the sides differ in more than their extents.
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

// The results at their bounds on the uneven axes, and then the extent of each such axis.
Tensors evened(Builder& b, Tensors results, const std::vector<UnevenAxis>& uneven) {
  std::vector<Extents> shapes;
  for (const Tensor& result : results) shapes.push_back(result.extents);
  for (const auto& [k, axis, range] : uneven) {
    results.push_back(b.as_tensor({shapes[k][axis]}, Scalar::i32));
    shapes[k][axis] = range.max;
  }
  for (size_t k = 0; k < shapes.size(); ++k) results[k] = in_corner_of(b, results[k], shapes[k]);
  return results;
}

}  // namespace

// Only building the sides tells their extents, so uneven ones are built twice.
Tensors branch(Builder& b, const Tensor& condition, const Builder::Side& then, const Builder::Side& otherwise) {
  Tensors these;
  Tensors those;
  try {
    return b.branch(
        condition, [&] { return these = then(); }, [&] { return those = otherwise(); });
  } catch (const Error&) {
    if (uneven_axes(these, those).empty()) throw;
  }
  const std::vector<UnevenAxis> uneven = uneven_axes(these, those);
  Tensors results = b.branch(
      condition, [&] { return evened(b, then(), uneven); }, [&] { return evened(b, otherwise(), uneven); });
  size_t next = these.size();
  for (const auto& [k, axis, range] : uneven) {
    results[k] = leading(b, results[k], with_extent(results[k].extents, axis, b.as_extents(results[next++], range)[0]));
  }
  results.resize(these.size());
  return results;
}

}  // namespace weir::ops

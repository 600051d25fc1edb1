#include "weir/ops/dynamic_slice.h"

#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Index corner_inside(Builder& b, const Tensor& x, const Tensor& corner, const Extents& box) {
  require_integer(corner, "the start");
  require_shape(corner, {x.rank()}, "the start");
  require_rank(x, box.size(), "the input");
  Index inside;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent room = x.extents[axis] - box[axis];
    if (box[axis].bound() < 0 || room.bound() < 0)
      fail("the shape {} does not fit in {}", box.text(), x.extents.text());
    if (room.least() < 0)
      b.require(less_equal(0, room), fmt::format("the shape {} must fit in {}", box.text(), x.extents.text()));
    inside.push_back(room == 0 ? 0 : clamp(saturate(Scalar::i32, corner({std::ssize(inside)})), 0, room));
  }
  return inside;
}

}  // namespace

Tensor dynamic_slice(Builder& b, const Tensor& x, const Tensor& corner, const Extents& shape) {
  const Index start = corner_inside(b, x, corner, shape);
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] + start[axis];
    return i;
  });
}

Tensor dynamic_update(Builder& b, const Tensor& x, const Tensor& patch, const Tensor& corner) {
  require_same_type(x, patch);
  if (x.quantization != patch.quantization) fail("operands with different quantizations are not supported");
  const Index start = corner_inside(b, x, corner, patch.extents);
  if (patch.extents.product() == 0) return x;
  Tensor result = b.map(x.extents, [&](const Index& i) {
    Index in_patch;
    std::vector<Expr> covered;
    for (size_t axis = 0; axis < i.size(); ++axis) {
      covered.push_back(within(i[axis] - start[axis], 0, patch.extents[axis]));
      in_patch.push_back(clamp(i[axis] - start[axis], 0, patch.extents[axis].bound() - 1));
    }
    return select(conjunction(covered), patch(in_patch), x(i));
  });
  result.quantization = x.quantization;
  return result;
}

}  // namespace weir::ops

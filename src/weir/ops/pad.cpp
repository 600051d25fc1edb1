#include "weir/ops/pad.h"

#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/fixed_point.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

void check_amount(int64_t amount, int64_t extent, Border border) {
  require_index(amount, border == Border::constant ? -extent : 0, "the padding");
  if (border == Border::constant || amount == 0) return;
  const bool mirrors = border == Border::reflect || border == Border::symmetric;
  if (extent == 0 || (mirrors && amount > (border == Border::reflect ? extent - 1 : extent))) {
    fail("an axis of {} is too short to pad by {} from its own elements", extent, amount);
  }
}

Shape padded_shape(const Tensor& x, const Pad& amounts) {
  if (amounts.before.size() != x.rank() || amounts.after.size() != x.rank()) {
    fail("the padding must have two amounts for each of {} axes", x.rank());
  }
  Shape shape = x.shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    check_amount(amounts.before[axis], x.shape[axis], amounts.border);
    check_amount(amounts.after[axis], x.shape[axis], amounts.border);
    shape[axis] = checked_add(shape[axis], amounts.before[axis] + amounts.after[axis]);
  }
  return shape;
}

Expr fill_of(const Tensor& x, const Pad& amounts) {
  if (!amounts.fill) return integer(x.type, x.quantization ? affine_of(x).zero_point : 0);
  require_same_type(x, *amounts.fill);
  return only_element(*amounts.fill);
}

// The position inside the axis that supplies a position in the border.
Expr fold_inside(const Expr& position, int64_t extent, Border border) {
  switch (border) {
    case Border::constant: break;
    case Border::edge: return clamp(position, 0, extent - 1);
    case Border::reflect: return min(max(position, -position), 2 * extent - 2 - position);
    case Border::symmetric: return min(max(position, -1 - position), 2 * extent - 1 - position);
    case Border::wrap: return position % extent;
  }
  return position;
}

Expr read_padded(const Tensor& x, const Pad& amounts, Index i) {
  std::vector<Expr> inside;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (amounts.before[axis] == 0 && amounts.after[axis] == 0) continue;
    i[axis] = fold_inside(i[axis] - amounts.before[axis], x.shape[axis], amounts.border);
    if (amounts.before[axis] > 0) inside.push_back(less_equal(0, i[axis]));
    if (amounts.after[axis] > 0) inside.push_back(less(i[axis], x.shape[axis]));
  }
  return amounts.border == Border::constant ? select(conjunction(inside), x(i), fill_of(x, amounts)) : x(i);
}

}  // namespace

Tensor pad(Builder& b, const Tensor& x, const Pad& amounts) {
  const Shape shape = padded_shape(x, amounts);
  if (shape == x.shape && amounts.before == amounts.after) return x;
  Tensor result = b.map(shape, [&](const Index& i) { return read_padded(x, amounts, i); });
  result.quantization = x.quantization;
  return result;
}

}  // namespace weir::ops

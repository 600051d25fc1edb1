#include "weir/ops/pad.h"

#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/fixed_point.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

void check_amount(Builder& b, const Extent& amount, const Extent& extent, Border border) {
  require_index(amount.least(), INT64_MIN, "the padding");
  require_index(amount.bound(), INT64_MIN, "the padding");
  if (border == Border::constant || amount.bound() <= 0 || extent.least() > 0) return;
  b.require(less_equal(amount.expr(), 0) | less(0, extent.expr()), "an empty axis has no elements to pad with");
}

Extents padded_shape(Builder& b, const Tensor& x, const Pad& amounts) {
  if (amounts.before.size() != x.rank() || amounts.after.size() != x.rank()) {
    fail("the padding must have two amounts for each of {} axes", x.rank());
  }
  Extents shape = x.extents;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    check_amount(b, amounts.before[axis], x.extents[axis], amounts.border);
    check_amount(b, amounts.after[axis], x.extents[axis], amounts.border);
    shape[axis] = shape[axis] + amounts.before[axis] + amounts.after[axis];
    if (shape[axis].bound() < 0) fail("the padding crops more than the {} elements of axis {}", x.extents[axis], axis);
  }
  return shape;
}

Expr fill_of(const Tensor& x, const Pad& amounts) {
  if (!amounts.fill) return integer(x.type, x.quantization ? affine_of(x).zero_point : 0);
  require_same_type(x, *amounts.fill);
  return only_element(*amounts.fill);
}

bool may_crop(const Extents& amounts) {
  return std::ranges::any_of(amounts, [](const Extent& amount) { return amount.least() < 0; });
}

// With min, what the amounts crop, and with max, what they add.
Extents against_zero(Op op, Extents amounts) {
  for (Extent& amount : amounts) amount = combine(op, amount, 0);
  return amounts;
}

Expr read_padded(const Tensor& x, const Pad& amounts, Index i) {
  std::vector<Expr> inside;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const Extent& before = amounts.before[axis];
    const Extent& after = amounts.after[axis];
    if (before == 0 && after == 0) continue;
    const bool far = !always_less(before, x.extents[axis]) || !always_less(after, x.extents[axis]);
    i[axis] = fold_inside(i[axis] - before, x.extents[axis], amounts.border, far);
    if (before.bound() > 0) inside.push_back(less_equal(0, i[axis]));
    if (after.bound() > 0) inside.push_back(less(i[axis], x.extents[axis]));
  }
  return amounts.border == Border::constant ? select(conjunction(inside), x(i), fill_of(x, amounts)) : x(i);
}

}  // namespace

Expr fold_inside(const Expr& position, const Extent& extent, Border border, bool far) {
  if (border == Border::constant) return position;
  if (border == Border::edge || extent == 1) return clamp(position, 0, extent - 1);
  if (border == Border::wrap) return position % max(extent, 1);
  const int64_t repeated = border == Border::symmetric ? 1 : 0;
  const Extent period = 2 * (extent - 1 + repeated);
  const Expr near = far ? position % max(period, 1) : position;
  return min(max(near, -repeated - near), period - repeated - near);
}

Tensor pad(Builder& b, const Tensor& x, const Pad& amounts) {
  const Extents shape = padded_shape(b, x, amounts);
  if (shape == x.extents && amounts.before == amounts.after) return x;
  if (amounts.border != Border::constant && (may_crop(amounts.before) || may_crop(amounts.after))) {
    const Tensor cropped = pad(b, x, {against_zero(Op::min, amounts.before), against_zero(Op::min, amounts.after)});
    const Pad added{against_zero(Op::max, amounts.before), against_zero(Op::max, amounts.after), amounts.border};
    return conformed(b, pad(b, cropped, added), shape, "the result");
  }
  Tensor result = b.map(shape, [&](const Index& i) { return read_padded(x, amounts, i); });
  result.quantization = x.quantization;
  return result;
}

}  // namespace weir::ops

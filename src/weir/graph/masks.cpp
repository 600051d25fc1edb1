#include "weir/graph/masks.h"

#include <algorithm>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {

std::optional<Mask> mask_along(const Reduction& reduction, const Axis& axis, const std::vector<Axis>& outputs) {
  if (!reduction.term.uses_sizes()) return std::nullopt;
  const Ranges ranges = ranges_of(reduction.axes, ranges_of(outputs));
  for (const Expr& guard : find_all(reduction.term, Op::less)) {
    if (!guard.uses_sizes() || guard.reads_data() || guard.arg(0).type() != Scalar::i32) continue;
    const Expr excess = guard.arg(0) - guard.arg(1);
    const int64_t stride = stride_in(excess, axis.name).value_or(0);
    if (stride <= 0) continue;
    const Expr end = simplify(variable(axis.name) - excess / stride, ranges);
    if (std::ranges::any_of(ranges, [&](const auto& range) { return uses(end, range.first); })) continue;
    const auto where = [&](int holds) {
      return simplify(replace(reduction.term, guard, integer(Scalar::boolean, holds)), ranges);
    };
    if (where(0) == identity_of(reduction.combine, reduction.term.type())) return Mask{end, guard, where(1)};
  }
  return std::nullopt;
}

}  // namespace weir

#include "weir/ops/cumulative.h"

#include "weir/graph/sums.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Function running_totals(Scalar type, const Lines& lines, const Running& running) {
  FunctionBuilder f("cumulative");
  const Elements x = f.input("x", type, {lines.outer, lines.length, lines.inner});
  const Elements y = f.output("y", type, {lines.outer, lines.length, lines.inner});
  for_each_line(f, lines, [&](const Expr& a, const Expr& c) {
    const Elements parts = f.local("running", type, {2});
    const Expr so_far = parts(0);
    const Expr low_part = parts(1);
    f.set(so_far, running.combine == Op::add ? 0 : 1);
    f.set(low_part, 0);
    f.loop("step", 0, lines.length, [&](const Expr& step) {
      const Expr k = f.let("k", running.reversed ? lines.length - 1 - step : step);
      const Expr before = f.let("before", so_far);
      if (needs_carries(running.combine, type, lines.length.bound())) {
        const Expr low = f.let("low", low_part + x(a, k, c));
        f.set(so_far, before + low);
        f.set(low_part, left_after_carry(before, low, so_far));
      } else {
        f.set(so_far, apply(running.combine, before, x(a, k, c)));
      }
      f.set(y(a, k, c), running.exclusive ? before : so_far);
    });
  });
  return std::move(f).finish();
}

}  // namespace

Tensor cumulative(Builder& b, const Tensor& x, const Running& running) {
  if (x.type == Scalar::boolean) fail("bool operands are not supported");
  if (x.extents.product() == 0) return x;
  return reshape(b, b.call(running_totals(x.type, lines_along(x.extents, running.axis), running), {x})[0], x.extents);
}

}  // namespace weir::ops

#include "weir/ops/determinant.h"

#include "weir/ir/function_builder.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"

namespace weir::ops {
namespace {

// Gaussian elimination with partial pivoting works on a copy of each matrix, in `rest`.
Function eliminations(Scalar type, const Extent& count, const Extent& n) {
  FunctionBuilder f("determinant");
  const Elements x = f.input("x", type, {count, n, n});
  const Elements y = f.output("y", type, {count});
  const Elements rest = f.output("rest", type, {count, n, n});
  f.parallel("a", count, [&](const Expr& a) {
    f.loop("i", 0, n,
           [&](const Expr& i) { f.loop("j", 0, n, [&](const Expr& j) { f.set(rest(a, i, j), x(a, i, j)); }); });
    f.set(y(a), 1);
    const Expr largest = f.local("largest", Scalar::i32, {1})(0);
    f.loop("k", 0, n, [&](const Expr& k) {
      const auto magnitude = [&](const Expr& row) { return apply(Op::abs, {rest(a, row, k)}); };
      f.set(largest, k);
      f.loop("i", k + 1, n,
             [&](const Expr& i) { f.when(less(magnitude(largest), magnitude(i)), [&] { f.set(largest, i); }); });
      const Expr row = f.let("row", largest);
      const Expr pivot = f.let("pivot", rest(a, row, k));
      f.set(y(a), y(a) * select(equal(row, k), pivot, -pivot));
      f.loop("j", k, n, [&](const Expr& j) {
        const Expr displaced = f.let("displaced", rest(a, k, j));
        f.set(rest(a, k, j), rest(a, row, j));
        f.set(rest(a, row, j), displaced);
      });
      f.loop("i", k + 1, n, [&](const Expr& i) {
        const Expr factor = f.let("factor", select(equal(pivot, 0), rest(a, i, k), rest(a, i, k) / pivot));
        f.loop("j", k + 1, n, [&](const Expr& j) { f.set(rest(a, i, j), rest(a, i, j) - factor * rest(a, k, j)); });
      });
    });
  });
  return std::move(f).finish();
}

}  // namespace

Tensor determinant(Builder& b, const Tensor& x) {
  require_float(x);
  require_rank_at_least(x, 2, "the input");
  const Extent n = b.agree(x.extents[x.rank() - 2], x.extents.back(),
                           fmt::format("the matrices of the shape {} are not square", x.extents.text()));
  const Extents batch(x.extents.begin(), x.extents.end() - 2);
  if (x.extents.product() == 0) return filled(b, batch, real(x.type, 1));
  Extents square = batch;
  square.insert(square.end(), 2, n);
  return reshape(b, b.call(eliminations(x.type, batch.product(), n), {conformed(b, x, square, "the input")})[0], batch);
}

}  // namespace weir::ops

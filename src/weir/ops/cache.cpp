#include "weir/ops/cache.h"

#include "weir/ops/checks.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"

namespace weir::ops {

Tensor with_rows(Builder& b, const Tensor& past, const Tensor& rows, size_t axis, const Extent& length,
                 const std::function<Expr(const Index&)>& start) {
  require_same_type(past, rows);
  require_rank(rows, past.rank(), "the new rows");
  const Extent& count = rows.extents[axis];
  const Extent& kept = past.extents[axis];
  const Tensor fresh = conformed(b, rows, with_extent(past.extents, axis, count), "the new rows");
  Tensor result = b.map(with_extent(past.extents, axis, length), [&](const Index& i) {
    Expr old = integer(past.type, 0);
    if (kept.bound() > 0) old = maybe_less(kept, length) ? select(less(i[axis], kept), past(i), old) : past(i);
    if (count.bound() == 0) return old;
    Expr first = start(i);
    if (first.type() != Scalar::i32 || first.reads_data())
      first = cast(Scalar::i32, clamp(cast(Scalar::i64, first), -count.bound(), length.bound()));
    Index in_rows = i;
    in_rows[axis] = i[axis] - first;
    return select(within(in_rows[axis], 0, count), fresh(in_rows), old);
  });
  result.quantization = past.quantization;
  return result;
}

}  // namespace weir::ops

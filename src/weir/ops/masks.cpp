#include "weir/ops/masks.h"

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"

namespace weir::ops {
namespace {

// Each position is written to the next free slot, and keeps it only if it is marked, so there is no branch to
// mispredict.
Function compaction(const Extent& n) {
  FunctionBuilder f("compact");
  const Elements marks = f.input("marks", Scalar::boolean, {n});
  const Elements positions = f.output("positions", Scalar::i32, {n});
  const Elements count = f.output("count", Scalar::i32, {1});
  f.parallel("a", 1, [&](const Expr& a) {
    const Expr found = f.local("found", Scalar::i32, {1})(0);
    f.set(found, 0);
    f.loop("k", 0, n, [&](const Expr& k) {
      f.set(positions(found), k);
      f.set(found, found + cast(Scalar::i32, marks(k)));
    });
    f.set(count(a), found);
  });
  return std::move(f).finish();
}

// The interpreter would take too long for a large mask, whose count would then be left to the run.
Tensor positions_of_constant(Builder& b, const Array& marks) {
  std::vector<int64_t> positions;
  for (int64_t position = 0; position < marks.size(); ++position) {
    if (marks.at(position).integer != 0) positions.push_back(position);
  }
  return b.constant(Array::of_integers(Scalar::i32, {std::ssize(positions)}, positions));
}

}  // namespace

Tensor marked_positions(Builder& b, const Tensor& mask) {
  const Extent n = mask.extents.product();
  if (n == 0) return filled(b, {0}, Expr(0));
  const Tensor marks = cast_to(b, mask, Scalar::boolean);
  if (marks.data) return positions_of_constant(b, *marks.data);
  const Tensors found = b.call(compaction(n), {marks});
  return leading(b, found[0], b.as_extents(found[1], Interval{0, n.bound()}));
}

Tensor marked_coordinates(Builder& b, const Tensor& mask) {
  const Tensor positions = marked_positions(b, mask);
  const Extents shape{positions.extents[0], mask.rank()};
  if (shape.product() == 0) return filled(b, shape, integer(Scalar::i64, 0));
  return b.map(shape, [&](const Index& i) {
    const Index coordinates = mask.extents.unflatten(positions({i[0]}));
    Expr coordinate = coordinates.back();
    for (size_t axis = mask.rank() - 1; axis-- > 0;)
      coordinate = select(equal(i[1], axis), coordinates[axis], coordinate);
    return cast(Scalar::i64, coordinate);
  });
}

Tensor compress(Builder& b, const Tensor& x, size_t axis, const Tensor& mask) {
  require_rank(mask, 1, "the condition");
  return gather(b, x, axis, marked_positions(b, leading(b, mask, {min(mask.extents[0], x.extents[axis])})));
}

}  // namespace weir::ops

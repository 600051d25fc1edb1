#include "weir/ops/suppression.h"

#include <array>
#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/masks.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/sort.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// A box is its top, left, bottom and right, in this order.
using Corners = std::array<Expr, 4>;

Expr area_of(const Corners& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

// The intersection over the union, or 0 if either box is empty.
Expr overlap_of(FunctionBuilder& f, const Corners& box, const Corners& top, const Expr& top_area) {
  const Expr area = f.let("area", area_of(box));
  const Expr height = f.let("height", min(box[2], top[2]) - max(box[0], top[0]));
  const Expr width = f.let("width", min(box[3], top[3]) - max(box[1], top[1]));
  const Expr shared = f.let("shared", max(height, 0) * max(width, 0));
  return f.let("overlap",
               select(less_equal(area, 0) | less_equal(top_area, 0), 0, shared / (area + top_area - shared)));
}

// `left` holds the scores of the boxes that may yet be chosen, and NaN for the others.
Function greedy_selection(const Extent& images, const Extent& classes, const Extent& n,
                          const Suppression& suppression) {
  FunctionBuilder f("suppress");
  const Elements boxes = f.input("boxes", Scalar::f32, {images, n, 4});
  const Elements scores = f.input("scores", Scalar::f32, {images, classes, n});
  const Elements limits = f.input("limits", Scalar::f32, {3});
  const Elements chosen = f.output("chosen", Scalar::i32, {images, classes, suppression.most});
  const Elements kept = f.output("kept", Scalar::f32, {images, classes, suppression.most});
  const Elements counts = f.output("counts", Scalar::i32, {images, classes});
  const Elements left = f.output("left", Scalar::f32, {images, classes, n});
  const Expr overlap_limit = limits(0);
  const Expr score_limit = limits(1);
  const Expr softness = limits(2);
  const Op below_overlap = suppression.overlap_inclusive ? Op::less_equal : Op::less;
  const Op below_score = suppression.score_inclusive || !suppression.score_limit ? Op::less_equal : Op::less;

  for_each_line(f, {images, n, classes}, [&](const Expr& a, const Expr& c) {
    const auto box = [&](const Expr& j) {
      return Corners{boxes(a, j, 0), boxes(a, j, 1), boxes(a, j, 2), boxes(a, j, 3)};
    };
    const auto score = [&](const Expr& j) { return left(a, c, j); };
    const auto is_candidate = [&](const Expr& j) { return apply(below_score, score_limit, score(j)); };
    const auto suppress_around = [&](const Expr& top) {
      const Expr top_area = f.let("top_area", area_of(box(top)));
      f.loop("j", 0, n, [&](const Expr& j) {
        f.when(is_candidate(j), [&] {
          const Expr overlap = overlap_of(f, box(j), box(top), top_area);
          const auto drop = [&] { f.set(score(j), NAN); };
          const auto soften = [&] {
            f.set(score(j), score(j) * apply(Op::exp, {-0.5 / softness * overlap * overlap}));
          };
          f.when(apply(below_overlap, overlap_limit, overlap), drop, [&] { f.when(less(0, softness), soften); });
        });
      });
    };

    f.loop("j", 0, n, [&](const Expr& j) { f.set(score(j), scores(a, c, j)); });
    f.set(counts(a, c), 0);
    const Expr best = f.local("best", Scalar::i32, {1})(0);
    f.loop("turn", 0, suppression.most, [&](const Expr& turn) {
      f.set(best, -1);
      f.loop("j", 0, select(equal(counts(a, c), turn), n, 0), [&](const Expr& j) {
        f.when(select(less(best, 0), is_candidate(j), less(score(best), score(j))), [&] { f.set(best, j); });
      });
      const Expr top = f.let("top", best);
      f.set(chosen(a, c, turn), top);
      f.set(kept(a, c, turn), select(less(top, 0), 0, score(top)));
      f.when(less_equal(0, top), [&] {
        f.set(counts(a, c), turn + 1);
        f.set(score(top), NAN);
        suppress_around(top);
      });
    });
  });
  return std::move(f).finish();
}

Expr limit_or(const std::optional<Tensor>& limit, double otherwise) {
  if (!limit) return real(Scalar::f32, otherwise);
  require_type(*limit, Scalar::f32, "a threshold");
  return only_element(*limit);
}

void require_boxes(const Tensor& boxes) {
  require_type(boxes, Scalar::f32, "the boxes");
  if (boxes.rank() == 0 || boxes.extents.back() != 4) {
    fail("the boxes must have four numbers each, and not the shape {}", boxes.extents.text());
  }
}

Expr coordinate(const Tensor& boxes, Index i, const Expr& which) {
  i.back() = which;
  return boxes(i);
}

}  // namespace

Selection suppress(Builder& b, const Tensor& boxes, const Tensor& scores, const Suppression& suppression) {
  require_boxes(boxes);
  require_type(scores, Scalar::f32, "the scores");
  require_rank(scores, 3, "the scores");
  const Tensor scored = conformed(b, boxes, {scores.extents[0], scores.extents[2], 4}, "the boxes");
  require_index(b, suppression.most, 0, "the number of boxes to select");
  const Expr overlap_limit = limit_or(suppression.overlap_limit, 0);
  const Expr score_limit = limit_or(suppression.score_limit, -HUGE_VAL);
  const Expr softness = limit_or(suppression.softness, 0);
  if (scores.extents.product() == 0 || suppression.most == 0) {
    const Extents shape = with_extent(scores.extents, 2, suppression.most);
    return {filled(b, shape, Expr(-1)), filled(b, shape, real(Scalar::f32, 0)),
            filled(b, {shape[0], shape[1]}, Expr(0))};
  }

  const Tensor limits = b.map({3}, [&](const Index& i) {
    return select(equal(i[0], 0), overlap_limit, select(equal(i[0], 1), score_limit, softness));
  });
  const Function function = greedy_selection(scores.extents[0], scores.extents[1], scores.extents[2], suppression);
  const Tensors results = b.call(function, {scored, scores, limits});
  return {results[0], results[1], results[2]};
}

Tensor selected_rows(Builder& b, const Selection& selection, bool padded) {
  const Tensor& chosen = selection.indices;
  const Tensor slots = reshape(b, chosen, {chosen.extents.product()});
  const Tensor order =
      padded ? top_k(b, unary(b, slots, [](const Expr& box) { return min(box, 0); }), 0, slots.extents[0]).indices
             : marked_positions(b, unary(b, slots, [](const Expr& box) { return less_equal(0, box); }));
  return b.map({order.extents[0], 3}, [&](const Index& i) {
    const Expr slot = position_in(order({i[0]}), slots.extents[0].bound());
    const Expr group = slot / chosen.extents[2];
    const Extent& classes = chosen.extents[1];
    const Expr entry = select(equal(i[1], 0), group / classes, select(equal(i[1], 1), group % classes, slots({slot})));
    return cast(Scalar::i64, select(less(slots({slot}), 0), -1, entry));
  });
}

Tensor boxes_from_corners(Builder& b, const Tensor& corners) {
  require_boxes(corners);
  return b.map(corners.extents, [&](const Index& i) {
    const Expr one = coordinate(corners, i, i.back() % 2);
    const Expr other = coordinate(corners, i, i.back() % 2 + 2);
    return select(less(i.back(), 2), min(one, other), max(one, other));
  });
}

Tensor boxes_from_centers(Builder& b, const Tensor& centers) {
  require_boxes(centers);
  return b.map(centers.extents, [&](const Index& i) {
    const Expr middle = coordinate(centers, i, 1 - i.back() % 2);
    const Expr half = coordinate(centers, i, 3 - i.back() % 2) / 2;
    return select(less(i.back(), 2), middle - half, middle + half);
  });
}

}  // namespace weir::ops

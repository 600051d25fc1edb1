#include "weir/ops/detection.h"

#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/gather.h"
#include "weir/ops/quantized.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/ops/slice.h"
#include "weir/ops/sort.h"
#include "weir/ops/suppression.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

Tensor decoded_boxes(Builder& b, const Tensor& encodings, const Tensor& anchors, const Detection& detection) {
  return b.map({1, encodings.extents[1], 4}, [&](const Index& i) {
    const Expr axis = i[2] % 2;
    const auto encoded = [&](int first) {
      const Expr scale =
          select(equal(axis, 0), real(Scalar::f32, detection.scales[first]), detection.scales[first + 1]);
      return encodings({0, i[1], axis + first}) / scale;
    };
    const Expr size = anchors({i[1], axis + 2});
    const Expr half = select(less(i[2], 2), real(Scalar::f32, -0.5), 0.5);
    return encoded(0) * size + anchors({i[1], axis}) + half * apply(Op::exp, {encoded(2)}) * size;
  });
}

Selection survivors(Builder& b, const Tensor& boxes, const Tensor& scores, int64_t most, const Detection& detection) {
  const auto scalar = [&](double value) { return b.constant(Array::of_reals(Scalar::f32, {}, {value})); };
  return suppress(b, boxes, scores,
                  {.most = most,
                   .overlap_limit = scalar(detection.overlap_limit),
                   .score_limit = scalar(detection.score_limit),
                   .score_inclusive = true});
}

// One row of the outputs. Where `box` is negative, it is empty.
struct Row {
  Expr box;
  Expr label;
  Expr score;
};

Detected filled_rows(Builder& b, const Tensor& boxes, int64_t rows, const std::function<Row(const Expr&)>& row_at,
                     const Tensor& count) {
  const auto or_zero = [](const Row& row, const Expr& value) {
    return select(less(row.box, 0), 0, cast(Scalar::f32, value));
  };
  const auto corner = [&](const Index& i) {
    return or_zero(row_at(i[1]), boxes({0, position_in(row_at(i[1]).box, boxes.extents[1]), i[2]}));
  };
  return {b.map({1, rows, 4}, corner),
          b.map({1, rows}, [&](const Index& i) { return or_zero(row_at(i[1]), row_at(i[1]).label); }),
          b.map({1, rows}, [&](const Index& i) { return or_zero(row_at(i[1]), row_at(i[1]).score); }),
          cast_to(b, reshape(b, count, {1}), Scalar::f32)};
}

// Scores stay quantized but for each box's best and those of the boxes that are chosen.
Detected by_best_class(Builder& b, const Tensor& boxes, const Tensor& scores, const Detection& detection) {
  Tensor best = reshape(b, reduce(b, scores, {{2}}, Op::max), {1, 1, -1});
  best.quantization = scores.quantization;
  const Selection chosen = survivors(b, boxes, as_reals(b, best), detection.most, detection);
  const int64_t known = std::min(detection.labels, detection.classes);
  const Sorted labels = top_k(b, as_reals(b, gather(b, scores, 1, reshape(b, chosen.indices, {-1}))), 2, known);
  const auto row_at = [&](const Expr& row) {
    const Index at{0, row / detection.labels, min(row % detection.labels, known - 1)};
    return Row{select(less(row % detection.labels, known), chosen.indices({0, 0, at[1]}), -1), labels.indices(at),
               labels.values(at)};
  };
  return filled_rows(b, boxes, checked_multiply(detection.most, detection.labels), row_at, chosen.counts);
}

Detected by_each_class(Builder& b, const Tensor& boxes, const Tensor& scores, int64_t most_of_class,
                       const Detection& detection) {
  const Selection chosen = survivors(b, boxes, as_reals(b, transpose(b, scores, {0, 2, 1})), most_of_class, detection);
  const Tensor indices = reshape(b, chosen.indices, {-1});
  const Tensor flat = reshape(b, chosen.scores, {-1});
  const Tensor candidates =
      b.map(flat.extents, [&](const Index& i) { return select(less(indices(i), 0), -HUGE_VAL, flat(i)); });
  const int64_t known = std::min<int64_t>(detection.most, flat.extents[0]);
  const Sorted best = top_k(b, candidates, 0, known);
  const auto row_at = [&](const Expr& row) {
    const Index at{min(row, known - 1)};
    const Expr candidate = position_in(best.indices(at), flat.extents[0]);
    return Row{select(less(row, known), indices({candidate}), -1), candidate / most_of_class, best.values(at)};
  };
  const Tensor count =
      reduce(b, chosen.counts, {{1}}, Op::add, {}, [&](const Expr& total) { return min(total, detection.most); });
  return filled_rows(b, boxes, checked_multiply(detection.most, detection.labels), row_at, count);
}

}  // namespace

Detected detect(Builder& b, const Tensor& encodings, const Tensor& scores, const Tensor& anchors,
                const Detection& detection) {
  require_rank(encodings, 3, "the boxes");
  require_rank(scores, 3, "the scores");
  const Extent& count = encodings.extents[1];
  require_index(b, count, 1, "the number of boxes");
  require_index(detection.classes, 1, "the number of classes");
  for (const int64_t most : {detection.most, detection.labels, detection.most_of_class.value_or(1)}) {
    require_index(most, 1, "a limit on the detections");
  }
  const int64_t background = scores.extents[2] > detection.classes ? 1 : 0;
  require_shape(encodings, {1, count, std::max<int64_t>(encodings.extents[2], 4)}, "the boxes");
  require_shape(b, scores, {1, count, background + detection.classes}, "the scores");
  require_shape(b, anchors, {count, 4}, "the anchors");

  const Tensor boxes = decoded_boxes(b, as_reals(b, encodings), as_reals(b, anchors), detection);
  const Tensor of_classes = slice(b, scores, {{}, {}, {background}});
  return detection.most_of_class ? by_each_class(b, boxes, of_classes, *detection.most_of_class, detection)
                                 : by_best_class(b, boxes, of_classes, detection);
}

}  // namespace weir::ops

// Non-maximum suppression. For each image and class it takes the box with the best score,
// drops those that overlap it too much, and goes on with the rest. Of equal scores, the first box wins.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

struct Suppression {
  Extent most;  // boxes for each image and class

  // Each is one float32. Overlap is the intersection over the union, and 0 for a box without area.
  Tensor overlap_limit;               // A box that overlaps a chosen one by more is dropped.
  std::optional<Tensor> score_limit;  // Only a box that scores more is chosen.
  std::optional<Tensor> softness;     // If it is above 0, any overlap scales a score by exp(-overlap^2 / 2 / softness).

  // Whether a value that equals its limit counts as more.
  bool overlap_inclusive = false;
  bool score_inclusive = false;
};

struct Selection {
  Tensor indices;  // i32[images, classes, most], best first, and then -1
  Tensor scores;   // the same shape, and then 0
  Tensor counts;   // i32[images, classes]
};

// boxes[images, n, 4] are (top, left, bottom, right), and there are scores[images, classes, n].
Selection suppress(Builder& b, const Tensor& boxes, const Tensor& scores, const Suppression& suppression);

// An i64 row of (image, class, box) for each selected box, so their number comes from the data. If `padded`, there are
// as many rows as there could be, and the last ones are -1.
Tensor selected_rows(Builder& b, const Selection& selection, bool padded);

// From any two opposite corners, and from (x, y, width, height) with (x, y) in the middle.
Tensor boxes_from_corners(Builder& b, const Tensor& corners);
Tensor boxes_from_centers(Builder& b, const Tensor& centers);

}  // namespace weir::ops

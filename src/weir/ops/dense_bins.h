// RoiAlign with adaptive sampling, as a function of the IR. A bin of 2.5 by 7.2 pixels has 3 by 8 samples, so the time
// follows the boxes. Only the samples near the image are visited, so no box takes much longer than one that covers it.
#pragma once

#include "weir/graph/graph.h"
#include "weir/ir/module.h"

namespace weir::ops {

// f(pixels[images, height, width, channels], boxes[n, 4], image_of_box[n], y), where y has the shape [n, bins down,
// bins across, channels].
Function dense_bins(const Tensor& pixels, const Extents& shape, double least_size, Op combine);

}  // namespace weir::ops

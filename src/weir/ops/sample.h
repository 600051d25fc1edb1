// Reads images between their pixels, at positions that come from data. Pixel k has its centre at position k. Images
// have their channels first.
#pragma once

#include "weir/ops/pad.h"
#include "weir/ops/window.h"

namespace weir::ops {

struct Filter {
  enum class Kind { nearest, linear, cubic };
  Kind kind = Kind::linear;
  double slope = -0.75;  // of the cubic, at a distance of 1

  int64_t taps() const { return int64_t{1} << static_cast<int>(kind); }

  // Of a pixel at this distance from the position, which is 0 or more.
  Expr weight(const Expr& distance) const;
};

// `positions` is [batch, the result's spatial axes..., coordinate], with the coordinates in the image's order. A
// constant border is 0. Nearest rounds ties to even.
Tensor sample_image(Builder& b, const Tensor& image, const Tensor& positions, Filter filter, Border border);

// With a position for each element of the new axis. One outside the old axis gives `fill`.
Tensor sample_along(Builder& b, const Tensor& x, size_t axis, const Tensor& positions, Filter filter, double fill);

// Boxes are rows of x1, y1, x2, y2, each in one of the batch's images, and are cut into bins.
struct Regions {
  Tensor boxes;
  Tensor images;
  Shape bins;  // down and across
};

// Each bin combines, by add or max, a square grid of linear samples. A sum is made a mean, and a maximum is that of
// the weighted taps.
Tensor align_regions(Builder& b, const Tensor& image, const Regions& regions, int64_t samples, Op combine);

// Each box has its own grid, the sparsest whose samples are at most a pixel apart. One that is smaller than
// `least_size` grows to it.
Tensor align_regions_densely(Builder& b, const Tensor& image, const Regions& regions, double least_size, Op combine);

// The greatest pixel of each bin, or 0 for an empty one. Corners are whole numbers, and both are inside the box.
Tensor pool_regions(Builder& b, const Tensor& image, const Regions& regions);

// A convolution whose taps each output moves and weighs. Channels form as many groups as these have.
struct Deformation {
  Tensor offsets;              // [batch, group * tap * coordinate, the result's spatial axes...]
  std::optional<Tensor> mask;  // [batch, group * tap, the result's spatial axes...]
  int64_t groups = 1;
};

// What the taps read, as [batch, channel * tap, the result's spatial axes...], for a pointwise convolution to sum.
Tensor deformed_taps(Builder& b, const Tensor& image, const Shape& kernel, const Window& window,
                     const Deformation& deformation);

}  // namespace weir::ops

// A kernel that slides over the spatial axes of an image, as in convolutions and pools. On each axis, tap r of output
// i reads the input at
//
//   i * stride + r * dilation - before
#pragma once

#include "weir/graph/builder.h"
#include "weir/ops/layout.h"

namespace weir::ops {

// The "same" kinds pad so that the output has ceil(input / stride) elements, and say which side gets an odd one.
enum class Padding { given, same_more_after, same_more_before };

// As a model describes it. Each list has a value for each spatial axis, or is empty for the default.
struct Window {
  Layout layout = Layout::channels_last;
  Shape strides;
  Shape dilations;
  Padding padding = Padding::given;
  Shape before;
  Shape after;
  bool round_up = false;  // Whether a last position counts although it overhangs the padding.
};

// One spatial axis, with everything worked out.
struct Slide {
  Extent input;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Extent before;
  Extent after;
  Extent output;
  Extent end_of_reads;  // one past the last position that any output reads
};

// From the first tap to the last.
inline int64_t reach(const Slide& slide) { return (slide.kernel - 1) * slide.dilation + 1; }

// One axis's value from a list that has one for each of `rank` axes, or none. `least` is also the default.
int64_t axis_setting(const Shape& values, size_t axis, size_t rank, int64_t least, std::string_view role);

// What the window gives for one axis, checked. The output and any "same" padding are still to be worked out.
Slide settings_along(size_t axis, const Extents& input, const Shape& kernel, const Window& window);

class Sliding {
 public:
  // Throws Error if the window does not suit the image. A run in which an open image is too small is refused.
  Sliding(Builder& b, const Tensor& image, const Shape& kernel, const Window& window);

  Extents output_shape(const Extent& channels) const;

  // Where tap r of output i is on the spatial axes, which may be in the padding.
  Index tap(const Index& i, const Index& r) const;

  // The element under tap r of output i, or `fill` in the padding. `r` may have more axes after the kernel's.
  Expr read(const Index& i, const Index& r, const Expr& channel, const Expr& fill) const;

  // How many taps of output i fall on the image, or on the image and its padding. A literal if all always do.
  Expr count_taps(const Index& i, bool with_padding) const;

 private:
  Tensor image_;
  Layout layout_;
  std::vector<Slide> slides_;
};

}  // namespace weir::ops

// Names the axes of images and convolution weights, so that one formula serves every order that they come in.
#pragma once

#include <vector>

namespace weir::ops {

// The outer axis is an image's batch, or the output channel of weights, whose `channel` is then the input channel.
enum class Layout {
  channels_first,  // NCHW, OIHW
  channels_last,   // NHWC, OHWI
  outer_last,      // IHWO
};

// A shape or an index.
template <typename T>
struct Image {
  T outer;
  std::vector<T> spatial;
  T channel;
};

// There are two axes or more.
template <typename T>
Image<T> as_image(const std::vector<T>& axes, Layout layout) {
  if (layout == Layout::channels_first) return {axes[0], {axes.begin() + 2, axes.end()}, axes[1]};
  const std::vector<T> middle(axes.begin() + 1, axes.end() - 1);
  if (layout == Layout::channels_last) return {axes.front(), middle, axes.back()};
  return {axes.back(), middle, axes.front()};
}

template <typename T>
std::vector<T> in_order(const Image<T>& image, Layout layout) {
  std::vector<T> axes = image.spatial;
  axes.insert(layout == Layout::channels_last ? axes.end() : axes.begin(), image.channel);
  axes.insert(layout == Layout::outer_last ? axes.end() : axes.begin(), image.outer);
  return axes;
}

}  // namespace weir::ops

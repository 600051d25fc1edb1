#include "weir/ops/window.h"

#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// The input occurs only in a remainder, so the amounts have tight bounds however large it may be.
Slide with_same_padding(Slide slide, Padding padding) {
  const Extent missing = max(reach(slide) - 1 - (slide.input - 1) % slide.stride, 0);
  slide.before = padding == Padding::same_more_after ? missing / 2 : ceil_div(missing, 2);
  slide.after = missing - slide.before;
  return slide;
}

// The last window starts at the greatest multiple of the stride up to this, counted from the start of the padding.
Extent latest_start(const Slide& slide, const Window& window) {
  if (window.padding != Padding::given) return slide.input - 1;
  Extent room = slide.before + slide.input + slide.after - reach(slide);
  if (!window.round_up) return room;
  // One window that would start beyond the image is left out.
  return max(room - 1, min(room + slide.stride - 1, slide.before + slide.input - 1));
}

Slide slide_along(Builder& b, size_t axis, const Extents& input, const Shape& kernel, const Window& window) {
  Slide slide = settings_along(axis, input, kernel, window);
  if (window.padding != Padding::given) slide = with_same_padding(slide, window.padding);
  const Extent start = latest_start(slide, window);
  slide.output = start / slide.stride + 1;
  slide.end_of_reads = start - start % slide.stride + reach(slide) - slide.before;
  if (start.bound() < 0) {
    fail("a kernel that spans {} elements does not fit in a padded input of {}", reach(slide),
         slide.before + slide.input + slide.after);
  }
  // Where the padding keeps the extent, an empty input simply gives an empty result.
  if (start.least() < 0 && start != slide.input - 1) {
    b.require(less_equal(0, start.expr()),
              fmt::format("a kernel that spans {} elements must fit in a padded input of {}", reach(slide),
                          slide.before + slide.input + slide.after));
  }
  return slide;
}

// The taps of output i that fall in [low, end).
Expr taps_within(const Slide& slide, const Expr& i, const Extent& low, const Extent& end) {
  const Expr start = i * slide.stride - slide.before;
  const auto taps_below = [&](const Extent& edge) { return (edge + slide.dilation - 1 - start) / slide.dilation; };
  const Expr skipped = maybe_less(-slide.before, low) ? max(taps_below(low), 0) : Expr(0);
  const Expr reached = maybe_less(end, slide.end_of_reads) ? min(taps_below(end), slide.kernel) : Expr(slide.kernel);
  return reached - skipped;
}

}  // namespace

int64_t axis_setting(const Shape& values, size_t axis, size_t rank, int64_t least, std::string_view role) {
  if (values.empty()) return least;
  if (values.size() != rank) fail("{} is given for {} axes, but there are {} spatial axes", role, values.size(), rank);
  require_index(values[axis], least, role);
  return values[axis];
}

Slide settings_along(size_t axis, const Extents& input, const Shape& kernel, const Window& window) {
  const size_t rank = input.size();
  Slide slide{.input = input[axis],
              .kernel = axis_setting(kernel, axis, rank, 1, "the kernel's size"),
              .stride = axis_setting(window.strides, axis, rank, 1, "the stride"),
              .dilation = axis_setting(window.dilations, axis, rank, 1, "the dilation"),
              .before = axis_setting(window.before, axis, rank, 0, "the padding"),
              .after = axis_setting(window.after, axis, rank, 0, "the padding")};
  require_index(slide.input.bound(), 0, "the input's extent");
  require_index(reach(slide), 1, "the dilated kernel's size");
  return slide;
}

Sliding::Sliding(Builder& b, const Tensor& image, const Shape& kernel, const Window& window)
    : image_(image), layout_(window.layout) {
  require_rank(image, kernel.size() + 2, "the input");
  const Extents input = as_image(image.extents, layout_).spatial;
  for (size_t axis = 0; axis < input.size(); ++axis) slides_.push_back(slide_along(b, axis, input, kernel, window));
}

Extents Sliding::output_shape(const Extent& channels) const {
  Image<Extent> shape{.outer = image_.extents[0], .channel = channels};
  for (const Slide& slide : slides_) shape.spatial.push_back(slide.output);
  return in_order(shape, layout_);
}

Index Sliding::tap(const Index& i, const Index& r) const {
  Index position = as_image(i, layout_).spatial;
  for (size_t axis = 0; axis < slides_.size(); ++axis) {
    const Slide& slide = slides_[axis];
    position[axis] = position[axis] * slide.stride + r[axis] * slide.dilation - slide.before;
  }
  return position;
}

Expr Sliding::read(const Index& i, const Index& r, const Expr& channel, const Expr& fill) const {
  const Image<Expr> at{i[0], tap(i, r), channel};
  std::vector<Expr> inside;
  for (size_t axis = 0; axis < slides_.size(); ++axis) {
    const Slide& slide = slides_[axis];
    const Expr& position = at.spatial[axis];
    if (slide.before.bound() > 0) inside.push_back(less_equal(0, position));
    if (maybe_less(slide.input, slide.end_of_reads)) inside.push_back(less(position, slide.input));
  }
  const Expr element = image_(in_order(at, layout_));
  return inside.empty() ? element : select(conjunction(inside), element, fill);
}

Expr Sliding::count_taps(const Index& i, bool with_padding) const {
  const Index position = as_image(i, layout_).spatial;
  Expr count = 1;
  for (size_t axis = 0; axis < slides_.size(); ++axis) {
    const Slide& slide = slides_[axis];
    count = count * (with_padding ? taps_within(slide, position[axis], -slide.before, slide.input + slide.after)
                                  : taps_within(slide, position[axis], 0, slide.input));
  }
  return simplify(count);
}

}  // namespace weir::ops

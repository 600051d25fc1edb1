#include "weir/ops/patches.h"

#include <algorithm>

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/support/error.h"

namespace weir::ops {

Tensor positions_of_maxima(Builder& b, const Tensor& x, const Pool& pool, const Tensor& maxima, bool column_major) {
  const Sliding sliding(b, x, pool.kernel, pool.window);
  const Extents plane = as_image(x.extents, Layout::channels_first).spatial;
  const Extent pixels = plane.product();
  const auto candidate = [&](const Index& i, const Index& r) {
    const Index tap = sliding.tap(i, r);
    Expr found = equal(sliding.read(i, r, i[1], integer(x.type, 0)), maxima(i));
    for (size_t axis = 0; axis < plane.size(); ++axis) found = found & within(tap[axis], 0, plane[axis]);
    return select(found, plane.flatten(tap), pixels - 1);
  };
  return b.reduce(maxima.extents, Op::min, pool.kernel, candidate, [&](const Index& i, const Expr& first) {
    Index at = plane.unflatten(first);
    std::ranges::reverse(at);
    const Expr pixel = column_major ? Extents(plane.rbegin(), plane.rend()).flatten(at) : first;
    return cast(Scalar::i64, (i[0] * x.extents[1] + i[1]) * pixels + pixel);
  });
}

Tensor sum_pool(Builder& b, const Tensor& x, const Pool& pool) {
  require_float(x);
  const Sliding sliding(b, x, pool.kernel, pool.window);
  return b.reduce(sliding.output_shape(x.extents[1]), Op::add, pool.kernel,
                  [&](const Index& i, const Index& r) { return sliding.read(i, r, i[1], real(x.type, 0)); });
}

Tensor overlap_add(Builder& b, const Tensor& patches, const Extents& image, const Pool& pool) {
  require_rank(patches, 3, "the input");
  const int64_t taps = std::max<int64_t>(element_count(pool.kernel), 1);
  const Extents shape =
      in_order<Extent>({patches.extents[0], image, patches.extents[1] / taps}, Layout::channels_first);
  const Tensor canvas{.shape = shape.bounds(), .extents = shape};
  const Extents windows =
      as_image(Sliding(b, canvas, pool.kernel, pool.window).output_shape(1), Layout::channels_first).spatial;
  require_shape(b, patches, {shape[0], shape[1] * taps, windows.product()}, "the input");
  return b.reduce(shape, Op::add, pool.kernel, [&](const Index& i, const Index& r) {
    Index window;
    Expr exists = integer(Scalar::boolean, 1);
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const Slide slide = settings_along(axis, image, pool.kernel, pool.window);
      const Expr start = i[axis + 2] + slide.before - r[axis] * slide.dilation;
      exists = exists & equal(start % slide.stride, 0) & within(start / slide.stride, 0, windows[axis]);
      window.push_back(clamp(start / slide.stride, 0, windows[axis] - 1));
    }
    return select(exists, patches({i[0], i[1] * taps + flatten(r, pool.kernel), windows.flatten(window)}), 0);
  });
}

}  // namespace weir::ops

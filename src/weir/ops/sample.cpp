#include "weir/ops/sample.h"

#include <cmath>

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/ops/dense_bins.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/formulas.h"
#include "weir/ops/gather.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

struct Tap {
  Expr pixel;  // It may be outside the axis.
  Expr weight;
};

// Of a whole number. The limit keeps sums of pixels inside an i32, and is where float32 stops counting.
Expr as_pixel(const Expr& position) {
  constexpr int kFarthest = 1 << 24;
  return clamp(cast(Scalar::i32, position), -kFarthest, kFarthest);
}

Tap tap_near(const Expr& position, const Expr& r, Filter filter) {
  if (filter.kind == Filter::Kind::nearest) return {as_pixel(apply(Op::round, {position})), real(position.type(), 1)};
  const Expr whole = apply(Op::floor, {position});
  const Expr step = r - (filter.taps() / 2 - 1);
  const Expr distance = apply(Op::abs, {position - whole - cast(position.type().scalar, step)});
  return {as_pixel(whole) + step, filter.weight(distance)};
}

// One tap's share of the sample at `at`, whose spatial coordinates are floats.
Expr weighted_tap(const Tensor& image, Image<Expr> at, const Index& r, Filter filter, Border border) {
  std::optional<Expr> weight;
  Expr inside = integer(Scalar::boolean, 1);
  for (size_t axis = 0; axis < at.spatial.size(); ++axis) {
    const Extent& extent = image.extents[axis + 2];
    if (extent == 0) fail("an empty image cannot be sampled");
    const Tap tap = tap_near(at.spatial[axis], r[axis], filter);
    weight = weight ? *weight * tap.weight : tap.weight;
    if (border == Border::constant) inside = inside & within(tap.pixel, 0, extent);
    at.spatial[axis] = clamp(fold_inside(tap.pixel, extent, border, true), 0, extent - 1);
  }
  const Expr pixel = image(in_order(at, Layout::channels_first));
  return select(inside, filter.kind == Filter::Kind::nearest ? pixel : pixel * cast(image.type, *weight), 0);
}

// A run in which there is nothing to sample is refused.
void require_pixels(Builder& b, const Tensor& image) {
  for (size_t axis = 2; axis < image.rank(); ++axis) {
    if (!image.extents[axis].is_fixed()) require_index(b, image.extents[axis], 1, "an extent of the image");
  }
}

Extents regions_shape(Builder& b, const Tensor& image, const Regions& regions) {
  require_float(image);
  require_rank(image, 4, "the input");
  require_same_type(image, regions.boxes);
  require_rank(regions.images, 1, "the batch indices");
  require_integer(regions.images, "the batch indices");
  const Extents listed{regions.images.extents[0], 4};
  const Extent count =
      b.agree(listed, regions.boxes.extents,
              fmt::format("the boxes must have the shape {}, not {}", listed.text(), regions.boxes.extents.text()))[0];
  if (image.extents.product() == 0) fail("an empty image has no regions");
  require_pixels(b, image);
  if (image.extents[0].least() < 1)
    b.require(less(0, image.extents[0]) | equal(count.expr(), 0), "an empty batch has no regions");
  const auto bins = [&](size_t axis) { return axis_setting(regions.bins, axis, 2, 1, "the number of bins"); };
  return {count, image.extents[1], bins(0), bins(1)};
}

// The position that is `bins` bins into box n, on spatial axis 0 or 1. The box reaches `beyond` its second corner.
Expr across_box(const Regions& regions, const Expr& n, int64_t axis, const Expr& bins, int beyond = 0) {
  const Expr start = regions.boxes({n, 1 - axis});
  const Expr size = regions.boxes({n, 3 - axis}) - start;
  return start + bins * ((beyond == 0 ? size : max(size + beyond, beyond)) / regions.bins[axis]);
}

}  // namespace

Expr Filter::weight(const Expr& distance) const {
  const Expr& d = distance;
  if (kind != Kind::cubic) return max(1 - d, 0);
  const Expr far = select(less(d, 2), (d - 1) * square(d - 2) * slope, 0);
  return select(less(d, 1), (d * (slope + 2) - (slope + 3)) * d * d + 1, far);
}

Tensor sample_image(Builder& b, const Tensor& image, const Tensor& positions, Filter filter, Border border) {
  if (filter.kind != Filter::Kind::nearest) require_float(image);
  require_rank_at_least(image, 3, "the input");
  require_rank(positions, image.rank(), "the grid");
  require_pixels(b, image);
  Image<Extent> grid = as_image(positions.extents, Layout::channels_last);
  const int64_t coordinates = std::ssize(grid.spatial);
  const Extents wanted = in_order<Extent>({image.extents[0], grid.spatial, coordinates}, Layout::channels_last);
  grid.outer =
      b.agree(wanted, positions.extents,
              fmt::format("the grid must have the shape {}, not {}", wanted.text(), positions.extents.text()))[0];
  const auto term = [&](const Index& i, const Index& r) {
    Image<Expr> at = as_image(i, Layout::channels_first);
    const Index pixel = at.spatial;
    for (int64_t k = 0; k < coordinates; ++k) {
      at.spatial[k] = positions(in_order<Expr>({i[0], pixel, k}, Layout::channels_last));
    }
    return weighted_tap(image, at, r, filter, border);
  };
  const Extents shape = in_order<Extent>({grid.outer, grid.spatial, image.extents[1]}, Layout::channels_first);
  if (filter.taps() == 1) return b.map(shape, [&](const Index& i) { return term(i, Index(grid.spatial.size())); });
  return b.reduce(shape, Op::add, Shape(grid.spatial.size(), filter.taps()), term);
}

Tensor sample_along(Builder& b, const Tensor& x, size_t axis, const Tensor& positions, Filter filter, double fill) {
  require_float(x);
  const Extent last = x.extents[axis] - 1;
  b.require(less_equal(0, last.expr()), "an empty axis cannot be sampled");
  Extents shape = x.extents;
  shape[axis] = positions.extents[0];
  const auto term = [&](Index i, const Index& r) {
    const Tap tap = tap_near(positions({i[axis]}), r[0], filter);
    i[axis] = clamp(tap.pixel, 0, last);
    return x(i) * cast(x.type, tap.weight);
  };
  return b.reduce(shape, Op::add, {filter.taps()}, term, [&](const Index& i, const Expr& total) {
    const Expr position = positions({i[axis]});
    return select(less(position, 0) | less(last, position), fill, total);
  });
}

Tensor align_regions(Builder& b, const Tensor& image, const Regions& regions, int64_t samples, Op combine) {
  const Extents shape = regions_shape(b, image, regions);
  require_index(samples, 1, "the number of samples");
  Tensors positions;
  for (const int64_t axis : {0, 1}) {
    positions.push_back(b.map({shape[0], shape[axis + 2], samples}, [&](const Index& i) {
      return across_box(regions, i[0], axis, cast(image.type, i[1]) + (cast(image.type, i[2]) + 0.5) / samples);
    }));
  }
  // A sample within one pixel of the image takes the edge's value, and one further out is 0.
  const auto term = [&](const Index& i, const Index& r) {
    Image<Expr> at{position_in(regions.images({i[0]}), image.extents[0]), {}, i[1]};
    Expr near = integer(Scalar::boolean, 1);
    for (const size_t axis : {0, 1}) {
      const Expr position = positions[axis]({i[0], i[axis + 2], r[axis]});
      near = near & less_equal(-1, position) & less_equal(position, image.extents[axis + 2]);
      at.spatial.push_back(clamp(position, 0, image.extents[axis + 2] - 1));
    }
    return select(near, weighted_tap(image, at, {r[2], r[3]}, {}, Border::edge), 0);
  };
  const int64_t count = combine == Op::add ? samples * samples : 1;
  return b.reduce(shape, combine, {samples, samples, 2, 2}, term,
                  [&](const Index&, const Expr& total) { return divided(total, count); });
}

Tensor align_regions_densely(Builder& b, const Tensor& image, const Regions& regions, double least_size, Op combine) {
  const Extents shape = regions_shape(b, image, regions);
  if (shape.product() == 0) return filled(b, shape, real(image.type, 0));
  const Tensor images =
      b.map({shape[0]}, [&](const Index& i) { return position_in(regions.images(i), image.extents[0]); });
  const Tensor pixels = transpose(b, image, {0, 2, 3, 1});
  const Function function = dense_bins(pixels, {shape[0], shape[2], shape[3], shape[1]}, least_size, combine);
  return transpose(b, b.call(function, {pixels, leading(b, regions.boxes, {shape[0], 4}), images})[0], {0, 3, 1, 2});
}

Tensor pool_regions(Builder& b, const Tensor& image, const Regions& regions) {
  const Extents shape = regions_shape(b, image, regions);
  const auto in_bin = [&](const Index& i, int64_t axis, const Expr& pixel) {
    const Expr bin = cast(image.type, i[axis + 2]);
    const Expr first = as_pixel(apply(Op::floor, {across_box(regions, i[0], axis, bin, 1)}));
    return within(pixel, first, as_pixel(apply(Op::ceil, {across_box(regions, i[0], axis, bin + 1, 1)})));
  };
  const auto term = [&](const Index& i, const Index& r) {
    const Expr pixel = image({position_in(regions.images({i[0]}), image.extents[0]), i[1], r[0], r[1]});
    return select(in_bin(i, 0, r[0]) & in_bin(i, 1, r[1]), pixel, -HUGE_VAL);
  };
  return b.reduce(shape, Op::max, {image.extents[2], image.extents[3]}, term,
                  [](const Index&, const Expr& total) { return select(equal(total, -HUGE_VAL), 0, total); });
}

Tensor deformed_taps(Builder& b, const Tensor& image, const Shape& kernel, const Window& window,
                     const Deformation& deformation) {
  require_float(image);
  require_same_type(image, deformation.offsets);
  require_pixels(b, image);
  const Sliding sliding(b, image, kernel, window);
  const int64_t taps = element_count(kernel);
  const int64_t coordinates = std::ssize(kernel);
  const int64_t groups = deformation.groups;
  const int64_t channels = image.extents[1];
  if (groups < 1 || groups > channels || channels % groups != 0)
    fail("{} channels do not make {} groups", channels, groups);
  require_shape(b, deformation.offsets, sliding.output_shape(groups * taps * coordinates), "the offsets");
  if (deformation.mask) require_shape(b, *deformation.mask, sliding.output_shape(groups * taps), "the mask");

  const auto group_tap = [&](const Index& i) { return i[1] / taps / (channels / groups) * taps + i[1] % taps; };
  const auto read = [](const Tensor& x, Index i, const Expr& channel) {
    i[1] = channel;
    return x(i);
  };
  const auto term = [&](const Index& i, const Index& r) {
    Index position = sliding.tap(i, unflatten(i[1] % taps, kernel));
    for (int64_t k = 0; k < coordinates; ++k) {
      position[k] = cast(image.type, position[k]) + read(deformation.offsets, i, group_tap(i) * coordinates + k);
    }
    return weighted_tap(image, {i[0], position, i[1] / taps}, r, {}, Border::constant);
  };
  return b.reduce(sliding.output_shape(channels * taps), Op::add, Shape(kernel.size(), 2), term,
                  [&](const Index& i, const Expr& total) {
                    return deformation.mask ? total * read(*deformation.mask, i, group_tap(i)) : total;
                  });
}

}  // namespace weir::ops

#include "weir/ops/sample.h"

#include <cmath>

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/ops/formulas.h"
#include "weir/ops/gather.h"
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
    const int64_t extent = image.shape[axis + 2];
    if (extent == 0) fail("an empty image cannot be sampled");
    const Tap tap = tap_near(at.spatial[axis], r[axis], filter);
    weight = weight ? *weight * tap.weight : tap.weight;
    if (border == Border::constant) inside = inside & within(tap.pixel, 0, extent);
    at.spatial[axis] = clamp(fold_inside(tap.pixel, extent, border, true), 0, extent - 1);
  }
  const Expr pixel = image(in_order(at, Layout::channels_first));
  return select(inside, filter.kind == Filter::Kind::nearest ? pixel : pixel * cast(image.type, *weight), 0);
}

Shape regions_shape(const Tensor& image, const Regions& regions) {
  require_float(image);
  require_rank(image, 4, "the input");
  require_same_type(image, regions.boxes);
  require_rank(regions.images, 1, "the batch indices");
  require_integer(regions.images, "the batch indices");
  require_shape(regions.boxes, {regions.images.shape[0], 4}, "the boxes");
  if (element_count(image.shape) == 0) fail("an empty image has no regions");
  const auto bins = [&](size_t axis) { return axis_setting(regions.bins, axis, 2, 1, "the number of bins"); };
  return {regions.images.shape[0], image.shape[1], bins(0), bins(1)};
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
  const Image<int64_t> grid = as_image(positions.shape, Layout::channels_last);
  const int64_t coordinates = std::ssize(grid.spatial);
  require_shape(positions, in_order<int64_t>({image.shape[0], grid.spatial, coordinates}, Layout::channels_last),
                "the grid");
  const auto term = [&](const Index& i, const Index& r) {
    Image<Expr> at = as_image(i, Layout::channels_first);
    const Index pixel = at.spatial;
    for (int64_t k = 0; k < coordinates; ++k) {
      at.spatial[k] = positions(in_order<Expr>({i[0], pixel, k}, Layout::channels_last));
    }
    return weighted_tap(image, at, r, filter, border);
  };
  const Shape shape = in_order<int64_t>({grid.outer, grid.spatial, image.shape[1]}, Layout::channels_first);
  if (filter.taps() == 1) return b.map(shape, [&](const Index& i) { return term(i, Index(grid.spatial.size())); });
  return b.reduce(shape, Op::add, Shape(grid.spatial.size(), filter.taps()), term);
}

Tensor sample_along(Builder& b, const Tensor& x, size_t axis, const Tensor& positions, Filter filter, double fill) {
  require_float(x);
  const int64_t last = x.shape[axis] - 1;
  if (last < 0) fail("an empty axis cannot be sampled");
  Shape shape = x.shape;
  shape[axis] = positions.shape[0];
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
  const Shape shape = regions_shape(image, regions);
  require_index(samples, 1, "the number of samples");
  Tensors positions;
  for (const int64_t axis : {0, 1}) {
    positions.push_back(b.map({shape[0], shape[axis + 2], samples}, [&](const Index& i) {
      return across_box(regions, i[0], axis, cast(image.type, i[1]) + (cast(image.type, i[2]) + 0.5) / samples);
    }));
  }
  // A sample within one pixel of the image takes the edge's value, and one further out is 0.
  const auto term = [&](const Index& i, const Index& r) {
    Image<Expr> at{position_in(regions.images({i[0]}), image.shape[0]), {}, i[1]};
    Expr near = integer(Scalar::boolean, 1);
    for (const size_t axis : {0, 1}) {
      const Expr position = positions[axis]({i[0], i[axis + 2], r[axis]});
      near = near & less_equal(-1, position) & less_equal(position, image.shape[axis + 2]);
      at.spatial.push_back(clamp(position, 0, image.shape[axis + 2] - 1));
    }
    return select(near, weighted_tap(image, at, {r[2], r[3]}, {}, Border::edge), 0);
  };
  const int64_t count = combine == Op::add ? samples * samples : 1;
  return b.reduce(shape, combine, {samples, samples, 2, 2}, term,
                  [&](const Index&, const Expr& total) { return divided(total, count); });
}

Tensor pool_regions(Builder& b, const Tensor& image, const Regions& regions) {
  const Shape shape = regions_shape(image, regions);
  const auto in_bin = [&](const Index& i, int64_t axis, const Expr& pixel) {
    const Expr bin = cast(image.type, i[axis + 2]);
    const Expr first = as_pixel(apply(Op::floor, {across_box(regions, i[0], axis, bin, 1)}));
    return within(pixel, first, as_pixel(apply(Op::ceil, {across_box(regions, i[0], axis, bin + 1, 1)})));
  };
  const auto term = [&](const Index& i, const Index& r) {
    const Expr pixel = image({position_in(regions.images({i[0]}), image.shape[0]), i[1], r[0], r[1]});
    return select(in_bin(i, 0, r[0]) & in_bin(i, 1, r[1]), pixel, -HUGE_VAL);
  };
  return b.reduce(shape, Op::max, {image.shape[2], image.shape[3]}, term,
                  [](const Index&, const Expr& total) { return select(equal(total, -HUGE_VAL), 0, total); });
}

Tensor deformed_taps(Builder& b, const Tensor& image, const Shape& kernel, const Window& window,
                     const Deformation& deformation) {
  require_float(image);
  require_same_type(image, deformation.offsets);
  const Sliding sliding(b, image, kernel, window);
  const int64_t taps = element_count(kernel);
  const int64_t coordinates = std::ssize(kernel);
  const int64_t groups = deformation.groups;
  if (groups < 1 || groups > image.shape[1] || image.shape[1] % groups != 0) {
    fail("{} channels do not make {} groups", image.shape[1], groups);
  }
  require_shape(deformation.offsets, sliding.output_shape(groups * taps * coordinates), "the offsets");
  if (deformation.mask) require_shape(*deformation.mask, sliding.output_shape(groups * taps), "the mask");

  const auto group_tap = [&](const Index& i) { return i[1] / taps / (image.shape[1] / groups) * taps + i[1] % taps; };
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
  return b.reduce(sliding.output_shape(image.shape[1] * taps), Op::add, Shape(kernel.size(), 2), term,
                  [&](const Index& i, const Expr& total) {
                    return deformation.mask ? total * read(*deformation.mask, i, group_tap(i)) : total;
                  });
}

}  // namespace weir::ops

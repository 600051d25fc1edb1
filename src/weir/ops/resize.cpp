#include "weir/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weir/ir/bounds.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

constexpr int kFractionBits = 10;

// Along one axis, output i lies `fractions[i]` of the way from input `sources[i]` to the next.
struct Samples {
  int64_t extent = 0;  // of the input
  std::vector<int64_t> sources;
  std::vector<double> fractions;
};

Samples samples_along(const Tensor& x, const Shape& shape, size_t axis, const Position& position) {
  constexpr int64_t kLongest = 1 << 24;  // Formats work out positions in float32, which counts no further.
  Samples samples{.extent = x.shape[axis]};
  if (samples.extent == 0 || shape[axis] < 1 || shape[axis] > kLongest) {
    fail("the shape {} cannot be resized to {}", shape_text(x.shape), shape_text(shape));
  }
  for (int64_t i = 0; i < shape[axis]; ++i) {
    const double inside = std::fmin(std::fmax(position(axis, i), 0), static_cast<double>(samples.extent - 1));
    samples.sources.push_back(static_cast<int64_t>(inside));
    samples.fractions.push_back(inside - std::floor(inside));
  }
  return samples;
}

bool changes_nothing(const Samples& samples) {
  for (int64_t i = 0; i < std::ssize(samples.sources); ++i) {
    if (samples.sources[i] != i || samples.fractions[i] != 0) return false;
  }
  return std::ssize(samples.sources) == samples.extent;
}

// The sources as (rise * i + offset) / run, clamped into the input, if some offset gives them all.
std::optional<Expr> as_line(const Samples& samples, int64_t rise, int64_t run, const Expr& i) {
  if (run == 0) return std::nullopt;
  const int64_t common = std::gcd(rise, run);
  rise /= common;
  run /= common;
  if (rise * std::ssize(samples.sources) > INT32_MAX / 2) return std::nullopt;
  Interval offsets{-run, rise + run};
  for (int64_t k = 0; k < std::ssize(samples.sources); ++k) {
    const int64_t source = samples.sources[k];
    if (source > 0) offsets.min = std::max(offsets.min, source * run - rise * k);
    if (source < samples.extent - 1) offsets.max = std::min(offsets.max, (source + 1) * run - 1 - rise * k);
  }
  if (offsets.empty()) return std::nullopt;
  return (i * rise + std::clamp<int64_t>(0, offsets.min, offsets.max)) / run;
}

// A formula where there is one, since a stripe that reads through a table needs the whole axis.
Expr source_of(Builder& b, const Samples& samples, const Expr& i) {
  const int64_t count = std::ssize(samples.sources);
  std::optional<Expr> source = as_line(samples, samples.extent, count, i);
  if (!source) source = as_line(samples, samples.extent - 1, count - 1, i);
  if (!source) source = b.constant(Array::of_integers(Scalar::i32, {count}, samples.sources))({i});
  return clamp(*source, 0, samples.extent - 1);
}

// An integer result gains kFractionBits.
Tensor blend_along(Builder& b, const Tensor& x, size_t axis, Samples samples) {
  const int whole = is_float(x.type) ? 1 : 1 << kFractionBits;
  for (size_t k = 0; k < samples.sources.size(); ++k) {
    // The last element is blended with itself. A weight of 0 would make a NaN of an infinity.
    samples.fractions[k] = whole * (samples.sources[k] == samples.extent - 1 ? 0.5 : samples.fractions[k]);
  }
  Shape shape = x.shape;
  shape[axis] = std::ssize(samples.sources);
  const Tensor fractions = b.constant(Array::of_reals(x.type, {shape[axis]}, samples.fractions));
  return b.map(shape, [&](const Index& i) {
    Index first = i;
    Index second = i;
    first[axis] = source_of(b, samples, i[axis]);
    second[axis] = min(first[axis] + 1, samples.extent - 1);
    return x(first) * (whole - fractions({i[axis]})) + x(second) * fractions({i[axis]});
  });
}

}  // namespace

Tensor resize_nearest(Builder& b, const Tensor& x, const Shape& shape, const Position& position) {
  require_rank(x, shape.size(), "the input");
  std::vector<Samples> samples;
  for (size_t axis = 0; axis < x.rank(); ++axis) samples.push_back(samples_along(x, shape, axis, position));
  if (std::all_of(samples.begin(), samples.end(), changes_nothing)) return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = source_of(b, samples[axis], i[axis]);
    return i;
  });
}

Tensor resize_linear(Builder& b, const Tensor& x, const Shape& shape, const Position& position) {
  require_rank(x, shape.size(), "the input");
  if (x.type != Scalar::i8) require_float(x);
  Tensor result = is_float(x.type) ? x : cast_to(b, x, Scalar::i32);
  int gained_bits = 0;
  // The last axes go first, while there are fewer rows to blend.
  for (size_t axis = x.rank(); axis-- > 0;) {
    const Samples samples = samples_along(x, shape, axis, position);
    if (changes_nothing(samples)) continue;
    result = blend_along(b, result, axis, samples);
    gained_bits += kFractionBits;
  }
  if (is_float(x.type)) return result;
  if (gained_bits > 2 * kFractionBits) fail("blending int8 along more than two axes is not supported");
  result = unary(b, result, [&](const Expr& u) { return saturate(x.type, apply(Op::shift_round, u, gained_bits)); });
  result.quantization = x.quantization;
  return result;
}

Tensor resize_filtered(Builder& b, const Tensor& x, const Resampling& form, const Position& position) {
  require_float(x);
  const size_t axis = form.axis;
  Shape shape = x.shape;
  shape[axis] = form.extent;
  const Samples samples = samples_along(x, shape, axis, position);
  if (changes_nothing(samples) && form.width == 1) return x;

  std::vector<double> exact;
  for (int64_t i = 0; i < form.extent; ++i) exact.push_back(position(axis, i));
  const Tensor positions = b.constant(Array::of_reals(Scalar::f64, {form.extent}, exact));
  const auto radius = static_cast<int64_t>(std::ceil(static_cast<double>(form.filter.taps()) / 2 * form.width));
  const auto tap = [&](const Expr& i, const Expr& r) { return source_of(b, samples, i) + r - radius; };
  const Tensor raw = b.map({form.extent, 2 * radius + 1}, [&](const Index& i) {
    const Expr at = tap(i[0], i[1]);
    const Expr weight = form.filter.weight(apply(Op::abs, {cast(Scalar::f64, at) - positions({i[0]})}) / form.width);
    return form.exclude_outside ? select(within(at, 0, samples.extent), weight, 0) : weight;
  });
  const Tensor weights = cast_to(b, binary(b, raw, reduce(b, raw, {{1}}, Op::add), divide), x.type);
  return b.reduce(shape, Op::add, {2 * radius + 1}, [&](const Index& i, const Index& r) {
    Index source = i;
    source[axis] = clamp(tap(i[axis], r[0]), 0, samples.extent - 1);
    // The window is wider than the filter, and what lies outside the filter may be a NaN.
    const Expr weight = weights({i[axis], r[0]});
    return select(equal(weight, 0), 0, x(source)) * weight;
  });
}

}  // namespace weir::ops

#include "weir/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "weir/interpreter/tabulate.h"
#include "weir/ir/simplify.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

constexpr int kFractionBits = 10;

// Along one axis, output i lies `fractions[i]` of the way from input `sources[i]` to the next, with both extents at
// their bounds. If the positions depend on sizes, each run works them out instead.
struct Samples {
  Extent extent;  // of the input
  Extent count;
  std::vector<int64_t> sources;
  std::vector<double> fractions;
  std::optional<Tensor> positions;  // inside the input

  int64_t last() const { return extent.bound() - 1; }
};

Samples samples_along(Builder& b, const Tensor& x, const Extents& shape, size_t axis, const Position& position) {
  constexpr int64_t kLongest = 1 << 24;  // Formats work out positions in float32, which counts no further.
  Samples samples{x.extents[axis], shape[axis]};
  if (samples.extent == 0 || samples.count.bound() < 1 || samples.count.bound() > kLongest) {
    fail("the shape {} cannot be resized to {}", x.extents.text(), shape.text());
  }
  if (samples.extent.least() < 1 && samples.extent != samples.count) {
    b.require(less(0, samples.extent.expr()) | equal(samples.count.expr(), 0), "an empty axis cannot be resized");
  }
  const std::vector<Axis> axes = axes_for("i", {samples.count.bound()});
  const Expr formula = simplify(position(axis, index_of(axes)[0]));
  if (formula.uses_sizes()) {
    samples.positions =
        b.map({samples.count}, [&](const Index& i) { return max(min(position(axis, i[0]), samples.extent - 1), 0); });
    return samples;
  }
  for (const double exact : tabulate(axes, formula, {}).reals()) {
    const double inside = std::fmin(std::fmax(exact, 0), static_cast<double>(samples.last()));
    samples.sources.push_back(static_cast<int64_t>(inside));
    samples.fractions.push_back(inside - std::floor(inside));
  }
  return samples;
}

bool changes_nothing(const Samples& samples) {
  for (int64_t i = 0; i < std::ssize(samples.sources); ++i) {
    if (samples.sources[i] != i || samples.fractions[i] != 0) return false;
  }
  return !samples.positions && samples.count == samples.extent;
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
    if (source < samples.last()) offsets.max = std::min(offsets.max, (source + 1) * run - 1 - rise * k);
  }
  if (offsets.empty()) return std::nullopt;
  return (i * rise + std::clamp<int64_t>(0, offsets.min, offsets.max)) / run;
}

// A formula where there is one, since a stripe that reads through a table needs the whole axis.
Expr source_of(Builder& b, const Samples& samples, const Expr& i) {
  if (samples.positions) return clamp(cast(Scalar::i32, (*samples.positions)({i})), 0, samples.extent - 1);
  const int64_t count = std::ssize(samples.sources);
  const auto line = [&](const Expr& at) {
    const std::optional<Expr> stretched = as_line(samples, samples.last() + 1, count, at);
    return stretched ? stretched : as_line(samples, samples.last(), count - 1, at);
  };
  const std::optional<Expr> furthest = line(samples.count - 1);
  if (!furthest) {
    return clamp(b.constant(Array::of_integers(Scalar::i32, {count}, samples.sources))({i}), 0, samples.extent - 1);
  }
  // The index needs no size if the last output stays inside the input in every run.
  const bool stays = always_less(Extent(*furthest), samples.extent);
  return clamp(line(i).value_or(0), 0, stays ? Extent(samples.last()) : samples.extent - 1);
}

// For each output, the weight of the second of its two elements, out of `whole`.
Tensor fractions_of(Builder& b, const Samples& samples, Scalar type, int whole) {
  if (samples.positions) {
    return unary(b, *samples.positions,
                 [&](const Expr& at) { return cast(type, (at - apply(Op::floor, {at})) * whole); });
  }
  std::vector<double> weights;
  for (size_t k = 0; k < samples.sources.size(); ++k) {
    // The last element is blended with itself. A weight of 0 would make a NaN of an infinity.
    weights.push_back(whole * (samples.sources[k] == samples.last() ? 0.5 : samples.fractions[k]));
  }
  return b.constant(Array::of_reals(type, {std::ssize(weights)}, weights));
}

// An integer result gains kFractionBits.
Tensor blend_along(Builder& b, const Tensor& x, size_t axis, const Samples& samples) {
  const int whole = is_float(x.type) ? 1 : 1 << kFractionBits;
  Extents shape = x.extents;
  shape[axis] = samples.count;
  const Tensor fractions = fractions_of(b, samples, x.type, whole);
  return b.map(shape, [&](const Index& i) {
    Index first = i;
    Index second = i;
    first[axis] = source_of(b, samples, i[axis]);
    second[axis] = min(first[axis] + 1, samples.last());
    const Expr blend = x(first) * (whole - fractions({i[axis]})) + x(second) * fractions({i[axis]});
    // At an open edge, a guard keeps the size out of the index.
    return samples.extent.is_fixed() ? blend : select(less(first[axis] + 1, samples.extent), blend, x(first) * whole);
  });
}

}  // namespace

std::pair<Extent, Extent> lowest_terms(const Extent& a, const Extent& b) {
  constexpr int64_t kLargestTerm = 64;
  if (a.is_fixed() || b.is_fixed() || a.bound() < 1 || b.bound() < 1) return {a, b};
  const int64_t common = std::gcd(a.bound(), b.bound());
  const int64_t above = a.bound() / common;
  const int64_t below = b.bound() / common;
  if (std::max(above, below) > kLargestTerm || a * below != b * above) return {a, b};
  return {above, below};
}

Tensor resize_nearest(Builder& b, const Tensor& x, const Extents& shape, const Position& position) {
  require_rank(x, shape.size(), "the input");
  std::vector<Samples> samples;
  for (size_t axis = 0; axis < x.rank(); ++axis) samples.push_back(samples_along(b, x, shape, axis, position));
  if (std::all_of(samples.begin(), samples.end(), changes_nothing)) return x;
  return rearrange(b, x, shape, [&](Index i) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = source_of(b, samples[axis], i[axis]);
    return i;
  });
}

Tensor resize_linear(Builder& b, const Tensor& x, const Extents& shape, const Position& position) {
  require_rank(x, shape.size(), "the input");
  if (x.type != Scalar::i8) require_float(x);
  Tensor result = is_float(x.type) ? x : cast_to(b, x, Scalar::i32);
  int gained_bits = 0;
  // The last axes go first, while there are fewer rows to blend.
  for (size_t axis = x.rank(); axis-- > 0;) {
    const Samples samples = samples_along(b, x, shape, axis, position);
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
  Extents shape = x.extents;
  shape[axis] = form.extent;
  const Samples samples = samples_along(b, x, shape, axis, position);
  if (changes_nothing(samples) && form.width == 1) return x;

  const int64_t count = form.extent.bound();
  const Tensor positions = b.map({count}, [&](const Index& i) { return cast(Scalar::f64, position(axis, i[0])); });
  const auto radius = static_cast<int64_t>(std::ceil(static_cast<double>(form.filter.taps()) / 2 * form.width));
  const auto tap = [&](const Expr& i, const Expr& r) { return source_of(b, samples, i) + r - radius; };
  const Tensor raw = b.map({samples.positions ? form.extent : Extent(count), 2 * radius + 1}, [&](const Index& i) {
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

#include "weir/ops/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "weir/ops/butterflies.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

struct Complex {
  Expr re;
  Expr im;
};

Complex times(const Complex& x, const Complex& y) { return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}; }
Complex conjugate(const Complex& x) { return {x.re, -x.im}; }

Complex either(const Expr& condition, const Complex& x, const Complex& y) {
  return {select(condition, x.re, y.re), select(condition, x.im, y.im)};
}

Complex number_at(const Tensor& x, Index i) {
  i.emplace_back(0);
  const Expr re = x(i);
  i.back() = 1;
  return {re, x.extents.back() == 2 ? x(i) : real(x.type, 0)};
}

// The points of one line of a tensor [outer, length, inner, parts].
struct Line {
  Expr outer;
  Expr inner;

  Complex at(const Tensor& x, const Expr& k) const { return number_at(x, {outer, k, inner}); }

  // Zero beyond the line's end.
  Complex padded(const Tensor& x, const Expr& k) const {
    return either(less(k, x.extents[1]), at(x, k), {real(x.type, 0), real(x.type, 0)});
  }

  // Of a real signal's spectrum of n bins, from its first half.
  Complex mirrored(const Tensor& x, const Expr& k, int64_t n) const {
    return either(less_equal(k, n / 2), padded(x, k), conjugate(padded(x, n - k)));
  }
};

using Point = std::function<Complex(const Line& line, const Expr& k)>;

// As many lines as x has, of another length. With one part, only the real one is kept.
Tensor map_lines(Builder& b, const Tensor& x, int64_t length, const Point& point, int64_t parts = 2) {
  return b.map({x.extents[0], length, x.extents[2], parts}, [&](const Index& i) {
    const Complex z = point({i[0], i[2]}, i[1]);
    return select(equal(i[3], 0), z.re, z.im);
  });
}

// Entry k of this line is exp(2 pi i turns(k) / period).
Tensor unit_line(Builder& b, Scalar type, int64_t count, int64_t period, const std::function<int64_t(int64_t)>& turns) {
  std::vector<double> values;
  for (int64_t k = 0; k < count; ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(turns(k) % period) / static_cast<double>(period);
    values.insert(values.end(), {std::cos(angle), std::sin(angle)});
  }
  return b.constant(Array::of_reals(type, {1, count, 1, 2}, values));
}

Tensor transform_lines(Builder& b, const Tensor& x, int sign);

// Bluestein's way: since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp, and that can be padded
// to a power of two.
Tensor transform_by_chirp(Builder& b, const Tensor& x, int sign) {
  const int64_t n = x.extents[1];
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Tensor chirp = unit_line(b, x.type, n, 2 * n, [&](int64_t k) { return sign * k * k; });
  const Line only;
  const Tensor filter = map_lines(b, chirp, padded, [&](const Line&, const Expr& k) {
    return times(conjugate(only.padded(chirp, min(k, padded - k))),
                 {real(x.type, 1.0 / static_cast<double>(padded)), real(x.type, 0)});
  });
  const Tensor signal = map_lines(
      b, x, padded, [&](const Line& line, const Expr& k) { return times(line.padded(x, k), only.padded(chirp, k)); });
  const Tensor response = transform_lines(b, filter, -1);
  const Tensor spectrum = transform_lines(b, signal, -1);
  const Tensor product = map_lines(
      b, x, padded, [&](const Line& line, const Expr& k) { return times(line.at(spectrum, k), only.at(response, k)); });
  const Tensor convolved = transform_lines(b, product, 1);
  return map_lines(b, x, n,
                   [&](const Line& line, const Expr& k) { return times(line.at(convolved, k), only.at(chirp, k)); });
}

// The sums of x[j] * exp(sign * 2 pi i j k / n).
Tensor transform_lines(Builder& b, const Tensor& x, int sign) {
  const int64_t n = x.extents[1];
  if (!has_small_factors(n)) return transform_by_chirp(b, x, sign);
  const Tensor roots = unit_line(b, x.type, n, n, [&](int64_t k) { return sign * k; });
  return b.call(butterflies(x.type, {x.extents[0], n, x.extents[2]}, sign), {x, roots})[0];
}

// Of an even length. The even and odd samples go through one transform of half the length, as its two parts, and are
// told apart by their symmetry.
Tensor real_spectrum(Builder& b, const Tensor& x, int64_t length) {
  const int64_t half = length / 2;
  const Tensor pairs = b.map({x.extents[0], half, x.extents[2], 2}, [&](const Index& i) {
    return Line{i[0], i[2]}.padded(x, i[1] * 2 + i[3]).re;
  });
  const Tensor both = transform_lines(b, pairs, -1);
  const Tensor roots = unit_line(b, x.type, half + 1, length, std::negate());
  return map_lines(b, x, half + 1, [&](const Line& line, const Expr& k) {
    const Complex z = line.at(both, k % half);
    const Complex image = line.at(both, (half - k) % half);
    const Complex odd = times({z.im + image.im, image.re - z.re}, Line().at(roots, k));
    return Complex{(z.re + image.re + odd.re) * 0.5, (z.im - image.im + odd.im) * 0.5};
  });
}

Tensor fourier_of_lines(Builder& b, const Tensor& x, const Fourier& form, const Extents& result) {
  const int64_t n = form.length;
  if (x.extents.back() == 1 && !form.inverse && n % 2 == 0) {
    const Tensor half = real_spectrum(b, x, n);
    return form.one_sided
               ? half
               : map_lines(b, x, n, [&](const Line& line, const Expr& k) { return line.mirrored(half, k, n); });
  }
  const Tensor whole = map_lines(b, x, n, [&](const Line& line, const Expr& k) {
    return form.one_sided && form.inverse ? line.mirrored(x, k, n) : line.padded(x, k);
  });
  const Tensor sums = transform_lines(b, whole, form.inverse ? 1 : -1);
  return b.map({x.extents[0], result[form.axis], x.extents[2], result.back()},
               [&](const Index& i) { return form.inverse ? sums(i) / n : sums(i); });
}

}  // namespace

Tensor fourier(Builder& b, const Tensor& x, const Fourier& form) {
  require_float(x);
  if (form.axis + 1 >= x.rank()) fail("the last axis holds the parts of a number, so the signal cannot lie along it");
  const int64_t parts = x.extents.back();
  if (parts != 1 && parts != 2)
    fail("the last axis must have an extent of 1 or 2, and the shape is {}", x.extents.text());
  if (form.one_sided && !form.inverse && parts == 2) fail("only a real signal has a one-sided spectrum");
  require_index(form.length, 1, "the length of a transform");

  Extents shape =
      with_extent(x.extents, form.axis, form.one_sided && !form.inverse ? form.length / 2 + 1 : form.length);
  shape.back() = form.one_sided && form.inverse ? 1 : 2;
  if (x.extents.product() == 0) return filled(b, shape, real(x.type, 0));
  const Lines lines = lines_along(x.extents, form.axis);
  const Tensor signal = reshape(b, x, {lines.outer, lines.length, lines.inner / parts, parts});
  return reshape(b, fourier_of_lines(b, signal, form, shape), shape);
}

Tensor frames_of(Builder& b, const Tensor& signal, int64_t length, int64_t step, const std::optional<Tensor>& window) {
  require_rank(signal, 3, "the signal");
  require_index(length, 1, "the length of a frame");
  require_index(step, 1, "the step between frames");
  const Extent& samples = signal.extents[1];
  b.require(less_equal(length, samples.expr()),
            fmt::format("a signal of {} samples has no frame of {}", samples, length));
  if (window) {
    require_same_type(signal, *window);
    require_shape(*window, {length}, "the window");
  }
  return b.map({signal.extents[0], max(samples - length, 0) / step + 1, length, signal.extents[2]},
               [&](const Index& i) {
                 const Expr sample = signal({i[0], i[1] * step + i[2], i[3]});
                 return window ? sample * (*window)({i[2]}) : sample;
               });
}

}  // namespace weir::ops

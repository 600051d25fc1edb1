#include "weir/ops/transposed_convolution.h"

#include <map>
#include <numeric>

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// Neighbouring phases of one spatial axis, and the ordinary convolution that gives them. Its taps read x[q - nearest],
// x[q - nearest - dilation], and so on.
struct Phases {
  Slide slide;
  int64_t first = 0;
  int64_t count = 1;
  int64_t nearest = 0;
  int64_t dilation = 1;
  int64_t taps = 0;

  int64_t farthest() const { return nearest + (taps - 1) * dilation; }
  int64_t before() const { return std::max<int64_t>(farthest() - slide.before / slide.stride, 0); }

  int64_t after() const {
    return std::max<int64_t>((slide.before + slide.output - 1) / slide.stride - nearest - (slide.input - 1), 0);
  }

  // The interleaved elements that come before the result's first.
  int64_t skipped() const { return slide.before - (farthest() - before()) * slide.stride; }
};

Slide spread_along(size_t axis, const Extents& input, const Shape& kernel, const TransposedConvolution& form) {
  Slide slide = settings_along(axis, input, kernel, form.window);
  const Extent full = (slide.input - 1) * slide.stride + reach(slide) +
                      axis_setting(form.extra, axis, input.size(), 0, "the output's padding");
  slide.output = full - slide.before - slide.after;
  if (!form.output.empty() || form.window.padding != Padding::given) {
    axis_setting(form.output.bounds(), axis, input.size(), 1, "the output's extent");
    slide.output = form.output.empty() ? slide.input * slide.stride : form.output[axis];
    // The phases depend on where the result starts, so this must be fixed.
    const int64_t cut = max(full - slide.output, 0);
    slide.before = form.window.padding == Padding::same_more_after ? cut / 2 : cut - cut / 2;
  }
  require_index(slide.output.bound(), 1, "the output's extent");
  return slide;
}

Phases all_phases(const Slide& slide) {
  const int64_t dilation = slide.stride == 1 ? slide.dilation : 1;
  const int64_t lookback = (reach(slide) - 1) / slide.stride;
  return {.slide = slide, .count = slide.stride, .dilation = dilation, .taps = lookback / dilation + 1};
}

// Phases that have no taps are left out.
std::vector<Phases> phases_by_taps(const Slide& slide) {
  const int64_t dilation = slide.dilation / std::gcd(slide.dilation, slide.stride);
  std::map<int64_t, Phases> single;
  for (int64_t offset = 0; offset < reach(slide); offset += slide.dilation) {
    const Phases phase{slide, offset % slide.stride, 1, offset / slide.stride, dilation};
    ++single.try_emplace(phase.first, phase).first->second.taps;
  }
  std::vector<Phases> runs;
  for (const auto& [first, phase] : single) {
    if (!runs.empty() && runs.back().first + runs.back().count == first && runs.back().nearest == phase.nearest &&
        runs.back().taps == phase.taps) {
      ++runs.back().count;
    } else {
      runs.push_back(phase);
    }
  }
  return runs;
}

// The ordinary convolution's output channels count groups, then each axis's phase, then channels within the group.
struct PhaseChannels {
  Shape digits;

  int64_t count() const { return element_count(digits); }

  Expr original(const Expr& channel) const {
    const Index at = unflatten(channel, digits);
    return at.front() * digits.back() + at.back();
  }

  int64_t original(int64_t channel) const {
    return channel / (count() / digits.front()) * digits.back() + channel % digits.back();
  }
};

// Channels last. A phase that has fewer taps than the others gets zeros.
Tensor phase_weights(Builder& b, const Tensor& weights, Layout layout, const std::vector<Phases>& axes,
                     const PhaseChannels& channels) {
  Image<int64_t> shape{
      channels.count(), {}, as_image(weights.extents.fixed(), layout).channel / channels.digits.front()};
  for (const Phases& axis : axes) shape.spatial.push_back(axis.taps);
  Tensor result = b.map(in_order(shape, Layout::channels_last), [&](const Index& i) {
    const Index digits = unflatten(i.front(), channels.digits);
    Image<Expr> at{digits.back(), {}, digits.front() * shape.channel + i.back()};
    Expr exists = integer(Scalar::boolean, 1);
    for (size_t k = 0; k < axes.size(); ++k) {
      const Slide& slide = axes[k].slide;
      const Expr offset =
          digits[k + 1] + axes[k].first + (axes[k].farthest() - i[k + 1] * axes[k].dilation) * slide.stride;
      exists = exists & equal(offset % slide.dilation, 0) & less(offset, reach(slide));
      at.spatial.push_back(offset / slide.dilation);
    }
    return select(exists, weights(in_order(at, layout)), weights.quantization ? weights.quantization->zero_point : 0);
  });
  result.quantization = weights.quantization;
  if (weights.quantization && weights.quantization->scales.size() > 1) {
    const std::vector<float> scales = scales_along(weights, as_image(axes_from(0, weights.rank()), layout).outer);
    result.quantization->axis = 0;
    result.quantization->scales.clear();
    for (int64_t c = 0; c < channels.count(); ++c) {
      result.quantization->scales.push_back(scales[channels.original(c) % std::ssize(scales)]);
    }
  }
  return result;
}

// The result's elements, each from the convolution that has its phases.
struct Interleaver {
  Builder& b;
  const Tensor& x;
  const Tensor& weights;
  const TransposedConvolution& form;
  const Finish& finish;
  std::vector<std::vector<Phases>> runs;  // by spatial axis
  std::optional<Quantization> quantization;

  // Given the phases on the first few spatial axes.
  Expr element(const Image<Expr>& at, std::vector<Phases> chosen) {
    const size_t axis = chosen.size();
    if (axis == runs.size()) return convolved(at, chosen);
    const Slide& slide = runs[axis].front().slide;
    const Expr phase = (at.spatial[axis] + slide.before) % slide.stride;
    int64_t covered = 0;
    for (const Phases& run : runs[axis]) covered += run.count;
    std::optional<Expr> result;
    if (covered < slide.stride) {
      result = limit(finish.bias ? (*finish.bias)({at.channel}) : real(x.type, 0), finish.activation);
    }
    chosen.emplace_back();
    for (const Phases& run : runs[axis]) {
      chosen.back() = run;
      const Expr own = element(at, chosen);
      result = result ? select(within(phase, run.first, run.first + run.count), own, *result) : own;
    }
    return result.value_or(0);
  }

  Expr convolved(Image<Expr> at, const std::vector<Phases>& axes) {
    const int64_t group_size = as_image(weights.extents, form.weight_layout).outer;
    PhaseChannels channels{{form.groups}};
    Window window{.layout = form.window.layout};
    Index digits{at.channel / group_size};
    for (size_t k = 0; k < axes.size(); ++k) {
      channels.digits.push_back(axes[k].count);
      window.dilations.push_back(axes[k].dilation);
      window.before.push_back(axes[k].before());
      window.after.push_back(axes[k].after());
      digits.push_back((at.spatial[k] + axes[k].skipped()) % axes[k].slide.stride - axes[k].first);
      at.spatial[k] = (at.spatial[k] + axes[k].skipped()) / axes[k].slide.stride;
    }
    channels.digits.push_back(group_size);
    digits.push_back(at.channel % group_size);
    at.channel = flatten(digits, channels.digits);

    Finish own = finish;
    if (own.bias) {
      own.bias =
          rearrange(b, *own.bias, {channels.count()}, [&](const Index& i) { return Index{channels.original(i[0])}; });
    }
    const Tensor phased =
        convolution(b, x, phase_weights(b, weights, form.weight_layout, axes, channels), {window}, own);
    quantization = phased.quantization;
    return phased(in_order(at, window.layout));
  }
};

}  // namespace

Tensor transposed_convolution(Builder& b, const Tensor& x, const Tensor& weights, const TransposedConvolution& form,
                              const Finish& finish) {
  require_rank_at_least(x, 3, "the input");
  require_rank(weights, x.rank(), "the weights");
  const Image<Extent> image = as_image(x.extents, form.window.layout);
  const Image<int64_t> kernel = as_image(weights.extents.fixed(), form.weight_layout);
  if (form.groups < 1 || kernel.outer == 0 || kernel.channel != image.channel || kernel.channel % form.groups != 0) {
    fail("weights for {} input channels in {} groups do not suit an input with {}", kernel.channel, form.groups,
         image.channel);
  }

  Image<Extent> shape{image.outer, {}, checked_multiply(form.groups, kernel.outer)};
  if (finish.bias) require_shape(*finish.bias, {shape.channel}, "the bias");

  Interleaver interleaver{b, x, weights, form, finish};
  for (size_t axis = 0; axis < image.spatial.size(); ++axis) {
    const Slide slide = spread_along(axis, image.spatial, kernel.spatial, form);
    interleaver.runs.push_back(is_float(x.type) ? phases_by_taps(slide) : std::vector{all_phases(slide)});
    shape.spatial.push_back(slide.output);
  }
  const Layout layout = form.window.layout;
  Tensor result =
      b.map(in_order(shape, layout), [&](const Index& i) { return interleaver.element(as_image(i, layout), {}); });
  result.quantization = interleaver.quantization;
  return result;
}

}  // namespace weir::ops

// TFLite's Fourier transform, and the ways back from its complex results to floats.
#include "weir/import/tflite/node.h"
#include "weir/ops/checks.h"
#include "weir/ops/fourier.h"
#include "weir/ops/rearrange.h"

namespace weir::tflite {
namespace {

Tensors real_fourier(Node& node) {
  Builder& b = node.builder;
  const Tensor& x = node.input(0);
  ops::require_rank_at_least(x, 2, "the input");
  ops::require_shape(node.input(1), {2}, "the lengths");
  const Shape lengths = node.integers_input(1);
  const Tensor rows =
      ops::fourier(b, ops::unsqueeze(b, x, {-1}), {.axis = x.rank() - 1, .length = lengths[1], .one_sided = true});
  if (lengths[0] == 1 && x.extents[x.rank() - 2] == 1) return {rows};
  return {ops::fourier(b, rows, {.axis = x.rank() - 2, .length = lengths[0]})};
}

template <Expr (*formula)(const Expr& real, const Expr& imaginary)>
Tensors from_parts(Node& node) {
  const Tensor& x = node.input(0);
  return {node.builder.map({x.extents.begin(), x.extents.end() - 1}, [&](const Index& i) {
    const auto part = [&](int k) {
      Index at = i;
      at.emplace_back(k);
      return x(at);
    };
    return formula(part(0), part(1));
  })};
}

Expr real_part(const Expr& real, const Expr&) { return real; }
Expr imaginary_part(const Expr&, const Expr& imaginary) { return imaginary; }
Expr magnitude(const Expr& real, const Expr& imaginary) {
  return apply(Op::sqrt, {real * real + imaginary * imaginary});
}

constexpr Operator kSpectrumOperators[] = {
    {"COMPLEX_ABS", from_parts<magnitude>, Complex::taken},
    {"IMAG", from_parts<imaginary_part>, Complex::taken},
    {"REAL", from_parts<real_part>, Complex::taken},
    {"RFFT2D", real_fourier, Complex::given},
};

}  // namespace

std::span<const Operator> spectrum_operators() { return kSpectrumOperators; }

}  // namespace weir::tflite

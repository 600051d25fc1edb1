#include "weir/ops/quantized_reduce.h"

#include <algorithm>
#include <cmath>

#include "weir/ops/checks.h"
#include "weir/ops/fixed_functions.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/support/error.h"

namespace weir::ops {

Tensor quantized_sum(Builder& b, const Tensor& x, const Over& over, Affine output) {
  require_quantized_type(x.type);
  const Affine input = affine_of(x);
  const Multiplier multiplier = multiplier_for(double{input.scale} / output.scale);
  int64_t count = 1;
  for (const size_t axis : over.axes) count *= x.extents[axis].bound();
  const auto steps = [&](const Expr& stored) { return cast(sum_type(x.type, count), centered(stored, input)); };
  const auto finish = [&](const Expr& total) { return to_stored(rescale_sum(total, multiplier), x.type, output); };
  return with_affine(reduce(b, x, over, Op::add, steps, finish), output);
}

Tensor quantized_product(Builder& b, const Tensor& x, const Over& over, Affine output) {
  require_quantized_type(x.type);
  if (x.extents.product() == 0) fail("an empty quantized tensor cannot be reduced");
  std::vector<int64_t> order(over.axes.begin(), over.axes.end());
  Extents shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const bool stays = !std::ranges::binary_search(over.axes, axis);
    if (stays) order.push_back(static_cast<int64_t>(axis));
    if (stays || over.keep) shape.push_back(stays ? x.extents[axis] : Extent(1));
  }
  const int64_t count = x.extents.product() / shape.product();
  const Affine input = affine_of(x);
  const Multiplier multiplier = multiplier_for(input.scale / std::pow(output.scale, 1 / static_cast<double>(count)));
  const auto rescaled = [&](const Expr& u, const Expr& v) {
    return rescale_wide(b, cast(Scalar::i64, u) * cast(Scalar::i64, v), {multiplier}, 0);
  };

  const Tensor steps = unary(b, transpose(b, x, order), [&](const Expr& stored) { return centered(stored, input); });
  const Tensors factors = split(b, reshape(b, steps, {count, -1}), 0, {1, count - 1});
  Tensor product = squeeze(b, factors[0], {0});
  if (count > 1) {
    product = b.scan(count - 1, {product}, {factors[1]}, [&](const Tensors& carried, const Tensors& slices) {
      return Tensors{binary(b, carried[0], slices[0], rescaled)};
    })[0];
  }
  const auto finish = [&](const Expr& u) { return to_stored(rescaled(u, 1), x.type, output); };
  return with_affine(reshape(b, unary(b, product, finish), shape), output);
}

Tensor quantized_sums(Builder& b, const Tensors& operands, Affine output,
                      const std::function<Tensor(Tensors)>& add_up) {
  const Affine input = affine_of(operands[0]);
  Tensors terms;
  for (const Tensor& x : operands) {
    require_type(x, Scalar::i8, "a quantized operand");
    if (affine_of(x) != input) fail("operands with different quantizations are not supported");
    terms.push_back(unary(b, x, [&](const Expr& stored) { return centered(stored, input); }));
  }
  // TFLite Micro rescales sums that are 2^19 times finer, so that there is in effect one rounding. A sum that would
  // then overflow takes the plain way.
  constexpr int kFiner = 1 << 19;
  const double factor = double{input.scale} / output.scale;
  const auto finish = [&](const Expr& sum) {
    const Expr steps =
        select(within(sum, INT32_MIN / kFiner + 1, INT32_MAX / kFiner + 1),
               rescale(sum * kFiner, multiplier_for(factor / kFiner)), rescale_sum(sum, multiplier_for(factor)));
    return to_stored(steps, Scalar::i8, output);
  };
  return with_affine(unary(b, add_up(terms), finish), output);
}

Tensor quantized_l2_normalize(Builder& b, const Tensor& x) {
  constexpr int kFractionBits = 7;
  if (x.type != Scalar::u8) require_type(x, Scalar::i8, "a quantized operand");
  require_rank_at_least(x, 1, "the input");
  const Affine input = affine_of(x);
  const Affine output{1.0F / (1 << kFractionBits), lowest(x.type) - INT8_MIN};
  const auto squared = [&](const Expr& stored) { return square(centered(stored, input)); };
  const Multipliers inverse = inverse_sqrt(b, reduce(b, x, {{x.rank() - 1}}, Op::add, squared));
  const auto formula = [&](const Index& i) {
    // The int8 kernel lets the fraction's bits cancel against the exponent, and the uint8 kernel does not.
    const Expr lowering = clamp(-read_broadcast(inverse.exponents, i), 0, 31);
    const Expr cancelled = x.type == Scalar::i8 ? min(lowering, kFractionBits) : 0;
    const Expr raised = apply(Op::shift_left, centered(x(i), input), kFractionBits - cancelled);
    const Expr product = fixed_product(raised, read_broadcast(inverse.mantissas, i));
    return to_stored(apply(Op::shift_round, product, max(lowering - cancelled, 0)), x.type, output);
  };
  return with_affine(b.map(x.extents, formula), output);
}

}  // namespace weir::ops

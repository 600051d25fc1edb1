#include "weir/ops/linear_quantization.h"

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/reduce.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// The scale or zero point of x's element i.
Expr parameter_at(Builder& b, const Tensor& parameter, const Tensor& x, Spread spread, Index i, std::string_view role) {
  if (parameter.extents.product() == 1) return only_element(parameter);
  if (spread.block == 0 && parameter.rank() > 1) {
    require_broadcasts_to(b, parameter, x.extents);
    return read_broadcast(parameter, i);
  }
  const size_t axis = axis_in(spread.axis, x.rank());
  if (spread.block == 0) {
    require_shape(b, parameter, {x.extents[axis]}, role);
    return parameter({i[axis]});
  }
  require_index(spread.block, 1, "the size of a block");
  Extents blocks = x.extents;
  blocks[axis] = ceil_div(blocks[axis], spread.block);
  require_shape(b, parameter, blocks, role);
  i[axis] = i[axis] / spread.block;
  return parameter(i);
}

Expr scale_at(Builder& b, const LinearQuantization& quantization, const Tensor& x, const Index& i) {
  return cast(Scalar::f32, parameter_at(b, quantization.scale, x, quantization.spread, i, "the scale"));
}

Expr zero_point_at(Builder& b, const std::optional<Tensor>& zero_point, const Tensor& x, Spread spread,
                   const Index& i) {
  return zero_point ? cast(Scalar::i32, parameter_at(b, *zero_point, x, spread, i, "the zero point")) : Expr(0);
}

void require_stored_type(Scalar type, const std::optional<Tensor>& zero_point, Bytes widest) {
  if (!is_integer(type) || size_of(type) > widest || type == Scalar::u32) {
    fail("quantized {} values are not supported", numpy_name(type));
  }
  if (zero_point) require_type(*zero_point, type, "the zero point");
}

// Narrow weights stay as they are, for the rewrites to find.
Tensor widening_map(Builder& b, const Tensor& x, const Builder::Element& element) {
  const bool weights = x.data && size_of(x.type) <= 2 && x.data->size() > 1;
  return weights ? b.unfolded_map(x.extents, element) : b.map(x.extents, element);
}

}  // namespace

Tensor dequantize_linear(Builder& b, const Tensor& x, const LinearQuantization& quantization) {
  require_stored_type(x.type, quantization.zero_point, 4);
  return widening_map(b, x, [&](const Index& i) {
    const Expr steps = cast(Scalar::i32, x(i)) - zero_point_at(b, quantization.zero_point, x, quantization.spread, i);
    return cast(Scalar::f32, steps) * scale_at(b, quantization, x, i);
  });
}

Tensor quantize_linear(Builder& b, const Tensor& x, Scalar type, const LinearQuantization& quantization) {
  constexpr double kFarOutside = 1 << 24;  // of every stored type, and yet a zero point cannot make it overflow
  require_stored_type(type, quantization.zero_point, 2);
  return b.map(x.extents, [&](const Index& i) {
    const Expr steps = clamp(cast(Scalar::f32, x(i)) / scale_at(b, quantization, x, i), -kFarOutside, kFarOutside);
    const Expr zero_point = zero_point_at(b, quantization.zero_point, x, quantization.spread, i);
    return saturate(type, cast(Scalar::i32, apply(Op::round, {steps})) + zero_point);
  });
}

Tensor steps_from_zero(Builder& b, const Tensor& x, const std::optional<Tensor>& zero_point, Spread spread) {
  require_stored_type(x.type, zero_point, 2);
  return widening_map(
      b, x, [&](const Index& i) { return cast(Scalar::i32, x(i)) - zero_point_at(b, zero_point, x, spread, i); });
}

LinearQuantization quantization_for_range(Builder& b, const Tensor& x) {
  require_type(x, Scalar::f32, "the input");
  const Over everything{axes_from(0, x.rank()), false};
  const Tensor low = reduce(b, x, everything, Op::min, {}, [](const Expr& least) { return min(0, least); });
  const Tensor high = reduce(b, x, everything, Op::max, {}, [](const Expr& most) { return max(0, most); });
  const Tensor scale = binary(
      b, low, high, [](const Expr& from, const Expr& to) { return select(equal(from, to), 1, (to - from) / 255); });
  return {scale, binary(b, low, scale, [](const Expr& from, const Expr& step) {
            return cast(Scalar::u8, apply(Op::round, {-from / step}));
          })};
}

Tensor through_bytes(Builder& b, const Tensor& x) {
  const LinearQuantization found = quantization_for_range(b, x);
  return dequantize_linear(b, quantize_linear(b, x, Scalar::u8, found), found);
}

}  // namespace weir::ops

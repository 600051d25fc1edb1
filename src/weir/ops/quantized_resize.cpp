#include "weir/ops/quantized_resize.h"

#include <array>

#include "weir/ops/checks.h"
#include "weir/ops/fixed_point.h"

namespace weir::ops {
namespace {

constexpr int kWeightBits = 10;
constexpr size_t kRows = 1;
constexpr size_t kColumns = 2;

// For each output along the axis, the weights of the pixel before it and of the one after.
std::array<Tensor, 2> neighbour_weights(Builder& b, Scalar type, size_t axis, int64_t count, const Position& position) {
  const float whole = is_float(type) ? 1 : 1 << kWeightBits;
  const auto beyond = [&](const Index& i) {
    const Expr at = cast(Scalar::f32, position(axis, i[0]));
    return (at - max(apply(Op::floor, {at}), 0)) * whole;
  };
  return {b.map({count}, [&](const Index& i) { return cast(type, whole - beyond(i)); }),
          b.map({count}, [&](const Index& i) { return cast(type, beyond(i)); })};
}

// 0 picks the pixel before the position, and 1 the one after.
Tensor corner_of(Builder& b, const Tensor& x, const Extents& shape, const Position& position, size_t row,
                 size_t column) {
  return resize_nearest(b, x, shape, [&](size_t axis, const Expr& i) {
    if (axis != kRows && axis != kColumns) return cast(Scalar::f32, i);
    return apply(Op::floor, {position(axis, i)}) + (axis == kRows ? row : column);
  });
}

}  // namespace

Tensor quantized_bilinear(Builder& b, const Tensor& x, const Extents& shape, const Position& position) {
  require_rank(x, 4, "the input");
  if (x.type != Scalar::u8) require_type(x, Scalar::i16, "a quantized operand");
  std::vector<Tensor> corners;
  for (size_t k = 0; k < 4; ++k) corners.push_back(corner_of(b, x, shape, position, k % 2, k / 2));
  const Scalar type = x.type == Scalar::u8 ? Scalar::f32 : Scalar::i64;
  const std::array<Tensor, 2> rows = neighbour_weights(b, type, kRows, shape[kRows].bound(), position);
  const std::array<Tensor, 2> columns = neighbour_weights(b, type, kColumns, shape[kColumns].bound(), position);
  Tensor result = b.map(shape, [&](const Index& i) {
    const auto term = [&](size_t k) {
      return cast(type, corners[k](i)) * rows[k % 2]({i[kRows]}) * columns[k / 2]({i[kColumns]});
    };
    const Expr sum = term(0) + term(1) + term(2) + term(3);
    if (is_float(type)) return saturate(x.type, cast(Scalar::i32, sum + 0.5));
    // Dropping bits below the rounding's keeps its result, if a mark stays to tell a tie from what lies just above.
    const Expr shortened =
        cast(Scalar::i32, sum / (1 << kWeightBits)) | cast(Scalar::i32, less(0, sum % (1 << kWeightBits)));
    return saturate(x.type, apply(Op::shift_round, shortened, kWeightBits));
  });
  result.quantization = x.quantization;
  return result;
}

}  // namespace weir::ops

#include "weir/ir/narrow.h"

namespace weir {

std::optional<Expr> narrow_source(const Expr& e) {
  if (e.op() == Op::cast) {
    const Scalar source = e.arg(0).type().scalar;
    const bool is_byte = source == Scalar::i8 || source == Scalar::u8;
    const bool widens = (is_half(source) && e.type() == Scalar::f32) || (is_byte && e.type() == Scalar::i32);
    return widens ? std::optional(e.arg(0)) : std::nullopt;
  }
  if (e.op() != Op::select) return std::nullopt;
  const size_t side = e.arg(1).op() == Op::constant ? 2 : 1;
  const std::optional<Expr> one = narrow_source(e.arg(side));
  const std::optional<Expr> other = one ? narrowed_to(one->type().scalar, e.arg(3 - side)) : std::nullopt;
  if (!one || !other) return std::nullopt;
  return side == 1 ? select(e.arg(0), *one, *other) : select(e.arg(0), *other, *one);
}

std::optional<Expr> half_source(const Expr& e) {
  const std::optional<Expr> source = narrow_source(e);
  return source && is_half(source->type().scalar) ? source : std::nullopt;
}

std::optional<Expr> narrowed_to(Scalar type, const Expr& e) {
  if (e.op() == Op::constant) {
    const Expr narrow = is_float(type) ? real(type, e.value().real) : integer(type, e.value().integer);
    const bool same = to_double(type, narrow.value()) == to_double(e.type().scalar, e.value());
    return same ? std::optional(narrow) : std::nullopt;
  }
  const std::optional<Expr> source = narrow_source(e);
  return source && source->type() == type ? source : std::nullopt;
}

}  // namespace weir

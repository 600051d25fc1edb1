#include "weir/graph/blocks.h"

namespace weir {

Expr BlockTerm::term() const {
  return (cast(Scalar::f32, cast(Scalar::i32, data) * code()) - mean * zero_point) * scale;
}

std::optional<BlockTerm> as_block_term(const Reduction& reduction) {
  const Expr& term = reduction.term;
  if (reduction.combine != Op::add || term.type() != Scalar::f32 || term.op() != Op::mul) return std::nullopt;
  const Expr& steps = term.arg(0);
  if (steps.op() != Op::sub || steps.arg(0).op() != Op::cast) return std::nullopt;
  const Expr& product = steps.arg(0).arg(0);
  if (product.op() != Op::mul || product.type() != Scalar::i32 || product.arg(0).op() != Op::cast) return std::nullopt;
  const Expr& data = product.arg(0).arg(0);
  const Expr& code = product.arg(1);
  if (data.op() != Op::load || (data.type() != Scalar::i8 && data.type() != Scalar::i16)) return std::nullopt;
  if (code.op() != Op::bit_and || code.arg(0).op() != Op::shift_right) return std::nullopt;
  const int64_t mask = as_integer(code.arg(1)).value_or(0);
  if (mask < 1 || mask > UINT8_MAX) return std::nullopt;
  const Expr& offset = steps.arg(1);
  const bool is_product = offset.op() == Op::mul;  // The simplifier drops a factor of 1.
  return BlockTerm{.data = data,
                   .word = code.arg(0).arg(0),
                   .shift = code.arg(0).arg(1),
                   .mask = mask,
                   .mean = is_product ? offset.arg(0) : offset,
                   .zero_point = is_product ? offset.arg(1) : real(Scalar::f32, 1),
                   .scale = term.arg(1)};
}

std::vector<Axis> run_of(const BlockTerm& term, const std::vector<Axis>& window) {
  const Expr shared = term.mean * term.zero_point * term.scale;
  std::vector<Axis> run;
  for (auto axis = window.rbegin(); axis != window.rend() && !uses(shared, axis->name); ++axis) {
    if (element_count(shape_of(run)) * axis->extent > kLongestRun) break;
    run.insert(run.begin(), *axis);
  }
  return run;
}

}  // namespace weir

#include "weir/target/idioms.h"

#include <algorithm>
#include <cmath>

namespace weir {
namespace {

// The name of a pattern's variable that stands only for a number.
const std::string kNumber = "number";

std::string operand_name(int index) { return {static_cast<char>('a' + index)}; }

bool fits_pattern(const Target& target, const Expr& pattern, const Expr& e, IdiomMatch& match,
                  std::vector<size_t>& seen) {
  const bool in_memory = pattern.op() == Op::load;
  if (in_memory ? e.op() != Op::load || e.type() != pattern.type() : !held_in(target, e.type(), pattern.type())) {
    return false;
  }
  if (in_memory || pattern.op() == Op::variable) {
    const auto index = static_cast<size_t>(pattern.value().integer);
    if (pattern.name() == kNumber && (e.op() != Op::constant || std::isnan(e.value().real))) return false;
    if (std::ranges::count(seen, index) > 0) return match.operands[index] == e;
    seen.push_back(index);
    match.operands.resize(std::max(index + 1, match.operands.size()));
    match.in_memory.resize(match.operands.size());
    match.operands[index] = e;
    match.in_memory[index] = in_memory;
    return true;
  }
  if (pattern.op() == Op::constant) {
    const Expr& value = e.op() == Op::broadcast ? e.arg(0) : e;
    return value.op() == Op::constant && constant(pattern.type(), value.value()) == pattern;
  }
  if (e.op() != pattern.op() || e.args().size() != pattern.args().size()) return false;
  // The unused lanes of a register would count in its sum.
  if (e.op() == Op::sum_lanes && e.arg(0).type() != pattern.arg(0).type()) return false;
  for (size_t i = 0; i < e.args().size(); ++i) {
    if (!fits_pattern(target, pattern.arg(i), e.arg(i), match, seen)) return false;
  }
  return true;
}

}  // namespace

std::optional<IdiomMatch> match_idiom(const Target& target, const Expr& e) {
  for (const Idiom& idiom : target.idioms) {
    if (idiom.pattern.op() != e.op()) continue;
    IdiomMatch match{&idiom};
    std::vector<size_t> seen;
    if (fits_pattern(target, idiom.pattern, e, match, seen)) return match;
  }
  return std::nullopt;
}

Expr any_operand(int index, Type type) { return {Op::variable, type, {}, operand_name(index), {index}}; }
Expr any_load(int index, Type type) { return {Op::load, type, {0}, operand_name(index), {index}}; }
Expr any_number(int index, Scalar type) { return {Op::variable, type, {}, kNumber, {index}}; }

Expr keeping_nan(Op op, const Expr& a, const Expr& b) { return select(equal(a, a), apply(op, a, b), a); }

Expr stack_pattern(int count, int depth, const std::function<Expr(int)>& operand) {
  std::vector<Expr> operands(depth, integer(operand(0).type(), 0));
  for (int i = 0; i < count; ++i) operands[i] = operand(i);
  return apply(Op::interleave, operands);
}

Expr joint_sums_pattern(Type type) {
  std::vector<Expr> sums(kJointSums);
  for (int i = 0; i < kJointSums; ++i) sums[i] = apply(Op::sum_lanes, {any_operand(i, type)});
  return apply(Op::vector, sums);
}

Expr upper_word_pattern(Type type) {
  const Expr product = apply(Op::mul_high, any_operand(0, type), any_operand(1, type));
  return apply(Op::shift_right, product, 1) + any_operand(2, type);
}

}  // namespace weir

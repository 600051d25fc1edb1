// Finding a target's idioms in expressions, and the patterns that several targets share.
#pragma once

#include "weir/target/target.h"

namespace weir {

struct IdiomMatch {
  const Idiom* idiom = nullptr;
  std::vector<Expr> operands;   // what a, b, ... stand for
  std::vector<bool> in_memory;  // for each, whether it is a load that the pattern takes as a pointer
};

// At the root of `e`.
std::optional<IdiomMatch> match_idiom(const Target& target, const Expr& e);

// In patterns: operand number `index`.
Expr any_operand(int index, Type type);
Expr any_load(int index, Type type);
Expr any_number(int index, Scalar type);  // a float constant that is no NaN

// `min` or `max`, but a NaN on either side gives a NaN.
Expr keeping_nan(Op op, const Expr& a, const Expr& b);

// interleave(a, b, 0, 0), where `operand(i)` gives the first `count` of `depth`.
Expr stack_pattern(int count, int depth, const std::function<Expr(int)>& operand);

// The sums across the lanes of so many vectors, as one vector. They share their shuffles.
constexpr int kJointSums = 4;
Expr joint_sums_pattern(Type type);

// (mul_high(a, b) >> 1) + c, which is the upper word of a 64-bit multiply-add.
Expr upper_word_pattern(Type type);

}  // namespace weir

// What each operation gives on one lane. The simplifier, the interpreter and constant folding all ask here.
#pragma once

#include <span>

#include "weir/ir/expr.h"

namespace weir {

// Whether `compute` serves the operation: all but leaves, `select`, `bitcast` and those that move lanes about.
bool is_arithmetic(Op op);

constexpr bool is_shift(Op op) { return op == Op::shift_left || op == Op::shift_right || op == Op::shift_round; }

// `operand` is the type of the operands, and `result` differs from it for comparisons and conversions. Shift counts
// outside their range are clamped to it.
Value compute(Op op, Scalar result, Scalar operand, std::span<const Value> args);

// The same for many lanes, and several times as fast. Each of `args` points to as many values as `out` has.
void compute_each(Op op, Scalar result, Scalar operand, std::span<const Value* const> args, std::span<Value> out);

int32_t mul_high(int32_t a, int32_t b);
int32_t shift_round(int32_t a, int shift);

}  // namespace weir

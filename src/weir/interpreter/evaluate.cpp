#include "weir/interpreter/evaluate.h"

#include <algorithm>
#include <array>

#include "weir/ir/arithmetic.h"
#include "weir/support/error.h"

namespace weir::interpreter {
namespace {

constexpr size_t kMostOperands = 3;

// The operands that expr.h rules out.
void check_operands(Op op, Scalar type, std::span<const Value> operands) {
  const int64_t last = operands.back().integer;
  if (is_shift(op) && (last < 0 || last >= 8 * size_of(type))) {
    fail("a shift of {} by {} is out of range", name_of(type), last);
  }
  if (op == Op::mul_high && last == INT32_MIN && operands.front().integer == last) fail("mul_high overflows");
}

Value combined(Op op, Scalar type, Value a, Value b) { return compute(op, type, type, std::array{a, b}); }

}  // namespace

Evaluator::Evaluator(const Expr& e, const Environment& environment)
    : op_(e.op()), type_(e.type()), result_(type_.lanes), gathered_(e.args().size()), environment_(&environment) {
  for (const Expr& arg : e.args()) args_.emplace_back(arg, environment);
  if (op_ == Op::load) window_ = environment.buffers.at(e.name());
  if (op_ == Op::variable) known_ = environment.variables.at(e.name());
  if (op_ == Op::constant) {
    std::ranges::fill(result_, e.value());
    known_ = result_.data();
  }
}

const Value* Evaluator::evaluate() {
  switch (op_) {
    case Op::load:
      gather();
      read(*window_, gathered_, environment_->loops, result_);
      break;
    case Op::select:
      if (args_[0].type_.lanes == 1) return args_[args_[0].integer() != 0 ? 1 : 2].run();
      select_lanes();
      break;
    case Op::vector: gather(); return gathered_.data();
    case Op::lane: return args_[0].run() + args_[1].integer();
    case Op::bitcast: bitcast(); break;
    case Op::broadcast: broadcast(); break;
    case Op::interleave: interleave(); break;
    case Op::dot: dot(); break;
    case Op::sum_lanes: reduce(Op::add); break;
    case Op::min_lanes: reduce(Op::min); break;
    case Op::max_lanes: reduce(Op::max); break;
    default: arithmetic();
  }
  return result_.data();
}

void Evaluator::gather() {
  for (size_t i = 0; i < args_.size(); ++i) gathered_[i] = *args_[i].run();
}

void Evaluator::arithmetic() {
  const size_t count = gathered_.size();
  std::array<const Value*, kMostOperands> operands{};
  for (size_t i = 0; i < count; ++i) operands[i] = args_[i].run();
  for (int lane = 0; lane < type_.lanes; ++lane) {
    for (size_t i = 0; i < count; ++i) gathered_[i] = operands[i][lane];
    check_operands(op_, type_.scalar, gathered_);
    result_[lane] = compute(op_, type_.scalar, args_[0].type_.scalar, gathered_);
  }
}

void Evaluator::select_lanes() {
  const Value* condition = args_[0].run();
  const Value* a = args_[1].run();
  const Value* b = args_[2].run();
  for (int lane = 0; lane < type_.lanes; ++lane) result_[lane] = condition[lane].integer != 0 ? a[lane] : b[lane];
}

void Evaluator::bitcast() {
  const Type from = args_[0].type_;
  const Value* lanes = args_[0].run();
  std::vector<std::byte> bytes(size_of(from));
  for (int lane = 0; lane < from.lanes; ++lane)
    store_value(from.scalar, lanes[lane], &bytes[lane * size_of(from.scalar)]);
  for (int lane = 0; lane < type_.lanes; ++lane) {
    result_[lane] = load_value(type_.scalar, &bytes[lane * size_of(type_.scalar)]);
  }
}

void Evaluator::broadcast() {
  const Value* lanes = args_[0].run();
  for (int lane = 0; lane < type_.lanes; ++lane) result_[lane] = lanes[lane % args_[0].type_.lanes];
}

void Evaluator::interleave() {
  for (size_t i = 0; i < args_.size(); ++i) {
    const Value* lanes = args_[i].run();
    for (int lane = 0; lane < args_[i].type_.lanes; ++lane) result_[lane * args_.size() + i] = lanes[lane];
  }
}

void Evaluator::dot() {
  std::copy_n(args_[0].run(), type_.lanes, result_.begin());
  const Value* a = args_[1].run();
  const Value* b = args_[2].run();
  const int depth = args_[1].type_.lanes / type_.lanes;
  const bool saturates = type_.scalar == Scalar::i16;
  const Scalar wide = saturates ? Scalar::i64 : type_.scalar;
  for (int lane = 0; lane < type_.lanes; ++lane) {
    Value group;
    for (int i = lane * depth; i < (lane + 1) * depth; ++i)
      group = combined(Op::add, wide, group, combined(Op::mul, wide, a[i], b[i]));
    if (saturates) group.integer = std::clamp<int64_t>(group.integer, INT16_MIN, INT16_MAX);
    result_[lane] = combined(Op::add, type_.scalar, result_[lane], group);
  }
}

void Evaluator::reduce(Op combine) {
  const Value* lanes = args_[0].run();
  result_[0] = lanes[0];
  for (int lane = 1; lane < args_[0].type_.lanes; ++lane) {
    result_[0] = combined(combine, type_.scalar, result_[0], lanes[lane]);
  }
}

}  // namespace weir::interpreter

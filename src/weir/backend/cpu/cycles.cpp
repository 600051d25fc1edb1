#include "weir/backend/cpu/cycles.h"

#include <algorithm>
#include <unordered_set>

#include "weir/target/formulas.h"
#include "weir/target/idioms.h"

namespace weir {
namespace {

// In simple operations.
double scalar_work(const Expr& e, const ScalarWork& work) {
  switch (e.op()) {
    case Op::add:
    case Op::sub:
    case Op::mul: return e.reads_data() ? 1 : 0;
    case Op::cast:
      if (is_half(e.type().scalar) || is_half(e.arg(0).type().scalar)) return work.half_conversion;
      return is_float(e.type().scalar) == is_float(e.arg(0).type().scalar) ? 0 : work.float_conversion;
    case Op::saturate:
    case Op::mul_high: return work.wide_multiply;
    case Op::div:
    case Op::mod:
    case Op::quotient:
    case Op::shift_round: return work.division;
    case Op::sqrt:
    case Op::leading_zeros: return work.root;
    default: return e.op() >= Op::exp && e.op() <= Op::pow ? work.library_call : 1;
  }
}

bool fills_register(Type type, const Target& target) {
  const Register* holder = register_for(target, type);
  return holder != nullptr && holder->lanes == type.lanes;
}

double cycles_of_node(const Expr& e, const Target& target) {
  const int lanes = e.type().lanes;
  if (e.op() == Op::constant || e.op() == Op::variable || e.op() == Op::total) return 0;

  if (lanes == 1 && e.op() == Op::load) return target.load_cycles;
  if (e.op() == Op::broadcast && e.arg(0).op() == Op::load) return 0;  // The load itself broadcasts.
  const Type operand = e.op() == Op::load ? e.type() : e.args().back().type();
  const std::string_view name = e.op() == Op::load && !fills_register(e.type(), target) ? "load_part" : name_of(e.op());
  const Instruction* instruction = find_instruction(target, name, e.type(), operand);
  if (instruction != nullptr) return instruction->cycles;
  double by_formula = 0;
  for (const Let& step : formula_for(e.op(), e.type(), target)) by_formula += cycles_of(step.value, target);
  if (by_formula > 0) return by_formula;
  const double work = scalar_work(e, target.cpu.work);
  return (lanes == 1 ? work : lanes * (work + target.cpu.work.lane_move)) * target.scalar_cycles;
}

double uncounted_cycles(const Expr& e, const Target& target, std::unordered_set<Expr, ExprHash>& counted) {
  if (!counted.insert(e).second) return 0;
  const std::optional<IdiomMatch> match = match_idiom(target, e);
  double cycles = match ? match->idiom->cycles : cycles_of_node(e, target);
  const std::vector<Expr>& operands = match ? match->operands : e.args();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!match || !match->in_memory[i]) cycles += uncounted_cycles(operands[i], target, counted);
  }
  return cycles;
}

}  // namespace

double cycles_of(const Expr& e, const Target& target) {
  std::unordered_set<Expr, ExprHash> counted;
  return uncounted_cycles(e, target, counted);
}

double cycles_per_byte(const Target& target, Bytes footprint) {
  return std::ranges::find_if(target.memories, [&](const MemoryLevel& level) { return footprint <= level.size; })
      ->cycles_per_byte;
}

double cycles_to_store(Type type, const Target& target) {
  const Instruction* instruction =
      find_instruction(target, fills_register(type, target) ? "store" : "store_part", type, type);
  return instruction != nullptr ? instruction->cycles : (2 * type.lanes - 1) * target.load_cycles;
}

}  // namespace weir

#include "weir/ir/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_set>

#include "weir/ir/arithmetic.h"
#include "weir/ir/extent.h"
#include "weir/support/error.h"

namespace weir {

struct Expr::Node {
  Op op;
  Type type;
  bool reads_data;
  bool uses_sizes;
  Value value;
  int64_t size;
  uint64_t hash;
  std::string name;
  std::vector<Expr> args;
};

namespace {

uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

uint64_t bits_of(Value value) { return std::bit_cast<uint64_t>(value); }

Expr converted(Type type, Scalar from, Value value) {
  return constant(type, compute(Op::cast, type.scalar, from, std::array{value}));
}

// Rebuilds only the nodes whose operands changed, so that untouched subtrees stay shared and allocate nothing.
template <typename Change>
Expr map_args(const Expr& e, Change change) {
  const std::vector<Expr>& before = e.args();
  for (auto arg = before.begin(); arg != before.end(); ++arg) {
    Expr changed = change(*arg);
    if (changed == *arg) continue;
    std::vector<Expr> args;
    args.reserve(before.size());
    args.insert(args.end(), before.begin(), arg);
    args.push_back(std::move(changed));
    while (++arg != before.end()) args.push_back(change(*arg));
    return {e.op(), e.type(), std::move(args), e.name(), e.value()};
  }
  return e;
}

// Most searches are for loads, and most of a formula is indices, which hold none.
void gather(const Expr& e, Op op, std::unordered_set<Expr, ExprHash>& seen, std::vector<Expr>& found) {
  if ((op == Op::load || op == Op::total) && !e.reads_data()) return;
  if (e.op() == op) {
    if (!seen.insert(e).second) return;
    found.push_back(e);
  }
  for (const Expr& arg : e.args()) gather(arg, op, seen, found);
}

}  // namespace

Bytes size_of(Type type) { return size_of(type.scalar) * type.lanes; }

std::string name_of(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.scalar)) : fmt::format("{}x{}", name_of(type.scalar), type.lanes);
}

Expr::Expr() : Expr(0) {}

Expr::Expr(const Extent& extent) : Expr(extent.expr()) {}

Expr::Expr(int64_t index) : Expr(Op::constant, Scalar::i32, {}, {}, {index}) {
  if (index < INT32_MIN || index > INT32_MAX) fail("the index {} does not fit in 32 bits", index);
}

Expr::Expr(Op op, Type type, std::vector<Expr> args, std::string name, Value value) {
  uint64_t hash = mix(mix(mix(static_cast<uint64_t>(op), 1), static_cast<uint64_t>(type.scalar)), type.lanes);
  hash = mix(hash, op == Op::load ? 0 : bits_of(value));
  for (const char c : name) hash = mix(hash, static_cast<unsigned char>(c));
  int64_t size = 1;
  bool reads_data = op == Op::load || op == Op::total;
  bool uses_sizes = op == Op::variable && value.integer < 0;
  for (const Expr& arg : args) {
    hash = mix(hash, arg.hash());
    size = checked_add(size, arg.size());
    reads_data = reads_data || arg.reads_data();
    uses_sizes = uses_sizes || arg.uses_sizes();
  }
  node_ = std::make_shared<const Node>(
      Node{op, type, reads_data, uses_sizes, value, size, hash, std::move(name), std::move(args)});
}

Op Expr::op() const { return node_->op; }
Type Expr::type() const { return node_->type; }
const std::vector<Expr>& Expr::args() const { return node_->args; }
const std::string& Expr::name() const { return node_->name; }
Value Expr::value() const { return node_->value; }
int64_t Expr::size() const { return node_->size; }
bool Expr::reads_data() const { return node_->reads_data; }
bool Expr::uses_sizes() const { return node_->uses_sizes; }
uint64_t Expr::hash() const { return node_->hash; }

bool Expr::operator==(const Expr& other) const {
  if (node_ == other.node_) return true;
  return hash() == other.hash() && op() == other.op() && type() == other.type() &&
         bits_of(value()) == bits_of(other.value()) && name() == other.name() && args() == other.args();
}

Expr constant(Type type, Value value) { return {Op::constant, type, {}, {}, value}; }
Expr integer(Type type, int64_t value) { return converted(type, Scalar::i64, {value}); }
Expr real(Type type, double value) { return converted(type, Scalar::f64, {.real = value}); }
Expr variable(std::string name, Type type) { return {Op::variable, type, {}, std::move(name)}; }
// The sign of its value marks it, and the two words hold its bounds.
Expr size_variable(std::string name, int32_t least, int32_t bound) {
  ensure(bound >= 0 && least <= bound, "a size has bounds");
  return {Op::variable, Scalar::i32, {}, std::move(name), {~(int64_t{bound} << 32 | static_cast<uint32_t>(least))}};
}

Expr load(Type type, std::string buffer, Index index) { return {Op::load, type, std::move(index), std::move(buffer)}; }
Expr total(Type type) { return {Op::total, type, {}}; }

Expr cast(Scalar type, const Expr& operand) {
  return operand.type().scalar == type ? operand : convert(Op::cast, {type, operand.type().lanes}, operand);
}

Expr saturate(Scalar type, const Expr& operand) {
  return operand.type().scalar == type ? operand : convert(Op::saturate, {type, operand.type().lanes}, operand);
}

Expr broadcast(const Expr& scalar, int lanes) {
  if (scalar.type().lanes == lanes) return scalar;
  const Type type{scalar.type().scalar, lanes};
  return scalar.op() == Op::constant ? constant(type, scalar.value()) : convert(Op::broadcast, type, scalar);
}

Operand::Operand(const Extent& extent)
    : expr_(extent.is_fixed() ? integer(Scalar::i64, extent.bound()) : extent.expr()) {}

Expr Operand::beside(const Operand& other) const {
  if (!bare_) return expr_;
  if (expr_.op() != Op::constant) {
    const Type beside = other.expr_.type();
    return other.bare_ && !is_float(beside.scalar) ? expr_ : cast(other.bare_ ? Scalar::f32 : beside.scalar, expr_);
  }
  const Scalar own = expr_.type().scalar;
  if (other.bare_) {
    const bool real = is_float(own) || is_float(other.expr_.type().scalar);
    return converted(real ? Scalar::f32 : Scalar::i32, own, expr_.value());
  }
  const Type type = other.expr_.type();
  if (!is_float(own) && (expr_.value().integer < lowest(type.scalar) || expr_.value().integer > highest(type.scalar))) {
    fail("{} does not fit in {}", expr_.value().integer, name_of(type.scalar));
  }
  return converted(type, own, expr_.value());
}

Expr apply(Op op, const Operand& a, const Operand& b) { return apply(op, std::vector{a.beside(b), b.beside(a)}); }

Expr select(const Expr& condition, const Operand& a, const Operand& b) {
  return apply(Op::select, {condition, a.beside(b), b.beside(a)});
}

std::optional<int64_t> as_integer(const Expr& e) {
  if (e.op() != Op::constant || is_float(e.type().scalar)) return std::nullopt;
  return e.value().integer;
}

Expr with_args(const Expr& e, std::vector<Expr> args) {
  return args == e.args() ? e : Expr(e.op(), e.type(), std::move(args), e.name(), e.value());
}

void visit(const Expr& e, const std::function<void(const Expr&)>& see) {
  see(e);
  for (const Expr& arg : e.args()) weir::visit(arg, see);
}

Expr transform(const Expr& e, const std::function<Expr(const Expr&)>& change) {
  return change(map_args(e, [&](const Expr& arg) { return weir::transform(arg, change); }));
}

Expr substitute(const Expr& e, const Bindings& bindings) {
  if (e.op() != Op::variable) return map_args(e, [&](const Expr& arg) { return substitute(arg, bindings); });
  const auto found = bindings.find(e.name());
  return found == bindings.end() ? e : found->second;
}

Expr replace(const Expr& e, const Expr& from, const Expr& to) {
  if (e.size() <= from.size()) return e == from ? to : e;
  return map_args(e, [&](const Expr& arg) { return weir::replace(arg, from, to); });
}

bool uses(const Expr& e, const std::string& variable) {
  if (e.op() == Op::variable) return e.name() == variable;
  return std::ranges::any_of(e.args(), [&](const Expr& arg) { return uses(arg, variable); });
}

std::vector<Expr> find_all(const Expr& e, Op op) {
  std::vector<Expr> found;
  std::unordered_set<Expr, ExprHash> seen;
  gather(e, op, seen, found);
  return found;
}

}  // namespace weir

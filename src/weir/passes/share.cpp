#include "weir/passes/share.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "weir/ir/arithmetic.h"
#include "weir/ir/bounds.h"
#include "weir/passes/names.h"

namespace weir {
namespace {

bool is_constant(const Expr& e) { return e.op() == Op::constant; }

bool is_index_sum(const Expr& e) {
  if (e.type() != Scalar::i32 || e.reads_data()) return false;
  return e.op() == Op::add || e.op() == Op::sub || e.op() == Op::negate ||
         (e.op() == Op::mul && std::ranges::any_of(e.args(), is_constant));
}

// A leaf, or an element at a fixed index, which is as short to write as a name.
bool is_trivial(const Expr& e) {
  return e.args().empty() || (e.op() == Op::load && std::ranges::all_of(e.args(), is_constant));
}

bool may_trap(const Expr& e) {
  if (e.reads_data() || e.op() == Op::mul_high) return true;
  if (is_shift(e.op()) && !Interval{0, 8 * size_of(e.type().scalar) - 1}.contains(bounds(e.arg(1), {}))) return true;
  return std::ranges::any_of(e.args(), may_trap);
}

// The subtrees of one statement. Each step stops at a subtree that it has met before, so the work is linear.
class Subtrees {
 public:
  // Notes what is evaluated whenever `e` is.
  void mark_certain(const Expr& e) {
    if (is_trivial(e) || std::exchange(facts_[e].certain, true)) return;
    if (e.op() == Op::select && e.arg(0).type().lanes == 1) return mark_certain(e.arg(0));
    for (const Expr& arg : e.args()) mark_certain(arg);
  }

  // What is inside a shared subtree is written only once, however often that subtree appears.
  void count(const Expr& e) {
    if (is_trivial(e)) return;
    Facts& facts = facts_[e];
    if (!is_index_sum(e) && (facts.certain || !may_trap(e)) && ++facts.appearances > 1) {
      any_repeats_ = true;
      return;
    }
    for (const Expr& arg : e.args()) count(arg);
  }

  bool any_repeats() const { return any_repeats_; }

  // Appends to `out` a let for each repeated subtree that has none yet.
  Expr shared(const Expr& e, FreshNames& names, Block& out) {
    if (is_trivial(e)) return e;
    Facts& facts = facts_[e];
    if (facts.name) return *facts.name;
    std::vector<Expr> args;
    for (const Expr& arg : e.args()) args.push_back(shared(arg, names, out));
    Expr value = with_args(e, std::move(args));
    if (facts.appearances < 2) return value;
    facts.name = variable(names.like("t"), e.type());
    out.emplace_back(Let{facts.name->name(), std::move(value)});
    return *facts.name;
  }

 private:
  struct Facts {
    bool certain = false;
    int appearances = 0;  // Stays 0 for a subtree that must not move.
    std::optional<Expr> name;
  };

  std::unordered_map<Expr, Facts, ExprHash> facts_;
  bool any_repeats_ = false;
};

void share_within(Stmt& stmt, FreshNames& names, Block& out) {
  bool guarded = false;
  for_each_place(stmt, [&](const Place& place) { guarded = guarded || place.guard.has_value(); });
  Subtrees subtrees;
  if (!guarded) for_each_expr(std::as_const(stmt), [&](const Expr& e) { subtrees.mark_certain(e); });
  for_each_expr(std::as_const(stmt), [&](const Expr& e) { subtrees.count(e); });
  if (subtrees.any_repeats()) for_each_expr(stmt, [&](Expr& e) { e = subtrees.shared(e, names, out); });
}

void share_in(Block& block, FreshNames& names) {
  Block out;
  out.reserve(block.size());
  for (Stmt& stmt : block) {
    share_within(stmt, names, out);
    for_each_block(stmt, [&](Block& inner) { share_in(inner, names); });
    out.push_back(std::move(stmt));
  }
  block = std::move(out);
}

}  // namespace

Module share(Module module, const Target& /*target*/) {
  for (Function& function : module.functions) {
    FreshNames names(module, function);
    share_in(function.body, names);
  }
  return module;
}

}  // namespace weir

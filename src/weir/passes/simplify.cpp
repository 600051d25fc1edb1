#include "weir/passes/simplify.h"

#include <utility>

#include "weir/ir/simplify.h"
#include "weir/passes/names.h"
#include "weir/passes/prune.h"
#include "weir/passes/ranges.h"

namespace weir {
namespace {

// The simplifier takes a variable for an index, whose arithmetic never wraps, and would turn `a < b` into `a - b < 0`.
// So while it works, a let that holds data stands as a load, with an index that no buffer has.
Expr disguise(const Let& let) { return load(let.value.type(), let.name, {integer(Scalar::boolean, 0)}); }

bool is_disguise(const Expr& e) {
  return e.op() == Op::load && e.args().size() == 1 && e.arg(0).type() == Scalar::boolean;
}

Expr without_disguises(const Expr& e) {
  if (!e.reads_data()) return e;
  return transform(e, [](const Expr& node) { return is_disguise(node) ? variable(node.name(), node.type()) : node; });
}

class Simplifier {
 public:
  // Appends the block to `out`.
  void run(Block block, Block& out) {
    for (Stmt& stmt : block) {
      for_each_expr(stmt, [&](Expr& e) { e = simplify(substitute(e, known_), ranges_); });
      if (const std::string* name = declared_name(stmt)) known_.erase(*name);
      add(std::move(stmt), out);
    }
  }

 private:
  // The statement's own expressions are simplified already.
  void add(Stmt stmt, Block& out) {
    if (const auto* let = std::get_if<Let>(&stmt); let != nullptr && dissolve(*let)) return;
    if (auto* loop = std::get_if<For>(&stmt); loop != nullptr && dissolve(*loop, out)) return;
    if (auto* branch = std::get_if<If>(&stmt); branch != nullptr && dissolve(*branch, out)) return;
    learn_range(stmt, ranges_);
    for_each_expr(stmt, [](Expr& e) { e = without_disguises(e); });
    for_each_block(stmt, [&](Block& inner) { run(std::exchange(inner, {}), inner); });
    out.push_back(std::move(stmt));
  }

  // Each `dissolve` says whether the statement has gone, leaving in `out` what remains of it.

  bool dissolve(const Let& let) {
    const bool is_copy = let.value.args().empty() ? !let.value.reads_data() : is_disguise(let.value);
    if (let.value.reads_data() || is_copy) known_.emplace(let.name, is_copy ? let.value : disguise(let));
    return is_copy;
  }

  bool dissolve(For& loop, Block& out) {
    if (bounds(loop.end, ranges_).max <= bounds(loop.begin, ranges_).min) return true;
    if (loop.begin == loop.end) return true;
    if (simplify(loop.begin + 1, ranges_) != loop.end) return false;
    bool breaks = false;
    walk(loop.body, [&](const Stmt& stmt) { breaks = breaks || std::holds_alternative<Break>(stmt); });
    if (breaks) return false;
    add(Let{loop.variable, loop.begin}, out);
    run(std::move(loop.body), out);
    return true;
  }

  bool dissolve(If& branch, Block& out) {
    const std::optional<int64_t> taken = as_integer(branch.condition);
    if (taken) run(std::move(*taken != 0 ? branch.then : branch.otherwise), out);
    return taken.has_value();
  }

  Bindings known_;  // what to put for a let: its constant, the variable that it copies, or its disguise
  Ranges ranges_;
};

}  // namespace

Module simplify(Module module, const Target& /*target*/) {
  for (Function& function : module.functions) Simplifier().run(std::exchange(function.body, {}), function.body);
  return prune(std::move(module));
}

}  // namespace weir

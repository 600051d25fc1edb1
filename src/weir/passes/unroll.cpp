#include "weir/passes/unroll.h"

#include <utility>

#include "weir/ir/simplify.h"
#include "weir/ir/text.h"
#include "weir/passes/names.h"
#include "weir/support/error.h"

namespace weir {
namespace {

constexpr int64_t kMostCopies = 1 << 20;

class Unroller {
 public:
  explicit Unroller(const Function& function) : function_(function) {}

  int64_t copies() const { return copies_; }

  // Appends the block to `out`.
  void run(Block block, Block& out) {
    for (Stmt& stmt : block) {
      if (!steps_.empty()) {
        if (++copies_ > kMostCopies) fail_too_long();
        for_each_expr(stmt, [&](Expr& e) { e = substitute(e, steps_); });
      }
      if (const auto* loop = std::get_if<For>(&stmt); loop != nullptr && loop->kind == Loop::unrolled) {
        copy_steps(*loop, out);
        continue;
      }
      for_each_block(stmt, [&](Block& inner) { run(std::exchange(inner, {}), inner); });
      out.push_back(std::move(stmt));
    }
  }

 private:
  void copy_steps(const For& loop, Block& out) {
    const std::optional<int64_t> begin = as_integer(simplify(loop.begin));
    const std::optional<int64_t> end = as_integer(simplify(loop.end));
    if (!begin || !end) fail("{}: an unrolled loop needs constant bounds", location_text(function_, loop));
    for (int64_t step = *begin; step < *end && !loop.body.empty(); ++step) {
      steps_.insert_or_assign(loop.variable, step);
      run(loop.body, out);
    }
    steps_.erase(loop.variable);
  }

  [[noreturn]] void fail_too_long() const {
    fail("function {}: unrolling makes more than {} statements; leave an outer loop serial", function_.name,
         kMostCopies);
  }

  const Function& function_;
  Bindings steps_;  // of the unrolled loops around the statement at hand
  int64_t copies_ = 0;
};

}  // namespace

Module unroll(Module module, const Target& /*target*/) {
  for (Function& function : module.functions) {
    Unroller unroller(function);
    unroller.run(std::exchange(function.body, {}), function.body);
    if (unroller.copies() > 0) rename_hiding(module, function);
  }
  return module;
}

}  // namespace weir

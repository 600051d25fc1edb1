// Each compile checks its own plan, on the code that the plan became. The lowering puts claims beside each call:
//
//   if tick % 2 == 1 {
//     claim: writes row y of t4 at plan[y % 2 * 640 + 1920]
//     claim: reads row 2*y - 1 of t3 at plan[(2*y - 1) % 3 * 640]  ...
//     conv(...)
//   }
//
// The loops then run with the claims alone, on a shadow of the memory. Each read must find the row that it wants, and
// each write must stay inside the workspace. The addresses are the calls' own arguments and the order is the loops'
// own, so nothing rests on the planner's lifetimes.
#pragma once

#include "weir/lower/claim.h"
#include "weir/lower/views.h"

namespace weir {

// Of one plan. A subgraph's has an audit of its own, at its routine's first step.
class Audit {
 public:
  Audit(const Plan& plan, const Views& views) : graph_(plan.graph()), plan_(plan), views_(views) {}

  // For a kernel that does `rows` steps from y on, in a stripe of any loop around it. Its arguments begin with its
  // sources, its output and any sums, and are for `given` steps, which is more if it stops short.
  Block kernel(const Stage& stage, int64_t given, int64_t rows, const Expr& y, const Expr& stripe,
               const std::vector<Argument>& arguments, const Place& scratch, Bytes scratch_size);

  // For a GPU's launch, with the places of the tensors that it is given.
  Block launch(const Stage& stage, const std::map<TensorId, Place>& arguments);

  // For step y of a stage that reads a streamed input, and of a scan, a branch or a call.
  Stmt streamed(const Stage& stage, const Expr& y);
  Block routine(const Slot& slot, const Expr& y, const Place& scratch);

  // The block without its claims. Throws std::logic_error if one is false, or if an output is not whole at the end.
  Block passed(Block body, const std::vector<Constant>& tables);

 private:
  using Access = Claim::Access;

  Stmt state(Claim claim, const Place& place, const Expr& row = 0, const Expr& y = 0);
  Stmt of_bytes(Access access, int64_t owner, Bytes size, const Place& place);
  Stmt of_whole(Access access, TensorId tensor);
  Stmt of_rows(Access access, TensorId tensor, int64_t rows, const Expr& first, const Place& place);
  Block reads(const Stage& stage, const Source& source, int64_t rows, const Expr& y, const Argument& argument,
              int64_t given = 1);
  Block result(const Stage& stage, int64_t rows, const Expr& y, const Place& out, Access access);
  Block opening();

  const Graph& graph_;
  const Plan& plan_;
  const Views& views_;
  std::vector<Claim> claims_;
};

}  // namespace weir

// Where a tensor's rows are, as places for a kernel's arguments. All arithmetic on rings and tables is here, outside
// the kernels.
#pragma once

#include "weir/ir/start.h"
#include "weir/passes/library.h"
#include "weir/plan/plan.h"

namespace weir {

// What a subgraph is given, in the order of its ports and states.
struct Outside {
  std::vector<Start> inputs;
  std::vector<Start> outputs;
  std::vector<Start> states;
  Place workspace;
};

// Whether the part is an update of state, and the plan has its result where the state is kept.
bool runs_in_place(const Plan& plan, const Part& part);

// So many steps along an axis of a dense tensor.
Start dense_after(const Start& start, const Tensor& tensor, size_t axis, const Expr& steps);

class Views {
 public:
  // Of a model, and of a subgraph.
  Views(const Plan& plan, const Target& target, Library& library);
  Views(const Plan& plan, const Outside& outside, Library& library);

  // The entry's parameters.
  const std::vector<Parameter>& parameters() const { return parameters_; }

  // The buffer that holds the plan's bytes in the first bank.
  const Buffer& workspace() const { return workspace_; }

  Place at(size_t bank, const Expr& offset) const { return {banks_[bank].buffer, banks_[bank].index + offset}; }
  Place row(TensorId tensor, const Expr& row) const;

  // Of any tensor, also a constant. In a ring, or scattered, only that row is there.
  Start start(TensorId tensor, const Expr& first_row = 0) const;

  // Of a scattered tensor: the row's entry in the table.
  Expr offset(TensorId tensor, const Expr& row) const;

 private:
  void bind(const Outside& outside);

  const Graph& graph_;
  const Plan& plan_;
  Library& library_;
  Buffer workspace_;
  std::vector<Parameter> parameters_;
  std::vector<Place> banks_;
  std::map<TensorId, Start> outside_;
  std::map<TensorId, Constant> tables_;
};

}  // namespace weir

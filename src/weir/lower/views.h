// Where a tensor's rows are, as places for a kernel's arguments. All arithmetic on rings and tables is here, outside
// the kernels.
#pragma once

#include "weir/cascade/plan.h"
#include "weir/lower/library.h"

namespace weir {

class Views {
 public:
  Views(const Graph& graph, const Plan& plan, const Target& target, Library& library);

  // The entry's parameters.
  const std::vector<Parameter>& parameters() const { return parameters_; }

  // The buffer that holds the plan's bytes in the first bank.
  const Buffer& workspace() const { return workspaces_.front(); }

  Place at(size_t bank, const Expr& offset) const { return {workspaces_[bank].name, offset}; }
  Place row(TensorId tensor, const Expr& row) const;

  // Of a scattered tensor: the row's entry in the table.
  Expr offset(TensorId tensor, const Expr& row) const;

 private:
  const Graph& graph_;
  const Plan& plan_;
  std::vector<Buffer> workspaces_;  // by bank
  std::vector<Parameter> parameters_;
  std::map<TensorId, std::string> arrays_;
  std::map<TensorId, Constant> tables_;
};

}  // namespace weir

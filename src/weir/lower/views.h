// Where a tensor's rows are, as places for a kernel's arguments. All arithmetic on rings and tables is here, outside
// the kernels.
#pragma once

#include "weir/cascade/plan.h"
#include "weir/lower/library.h"

namespace weir {

class Views {
 public:
  Views(const Graph& graph, const Plan& plan, Library& library);

  // The entry's parameters.
  const std::vector<Parameter>& parameters() const { return parameters_; }

  // The buffer that holds the plan's bytes.
  const Buffer& workspace() const { return workspace_; }

  Place at(Bytes offset) const { return {workspace_.name, offset}; }
  Place row(TensorId tensor, const Expr& row) const;

  // Of a scattered tensor: the row's entry in the table.
  Expr offset(TensorId tensor, const Expr& row) const;

 private:
  const Graph& graph_;
  const Plan& plan_;
  Buffer workspace_;
  std::vector<Parameter> parameters_;
  std::map<TensorId, std::string> arrays_;
  std::map<TensorId, Constant> tables_;
};

}  // namespace weir

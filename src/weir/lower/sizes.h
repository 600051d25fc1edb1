// What the entry does about sizes that are known only at run time. They are its own variables: a dimension is a
// parameter, and a measured size is a `let`.
#pragma once

#include "weir/graph/graph.h"
#include "weir/ir/module.h"

namespace weir {

inline const std::string kSizes = "sizes";

// Refuses a run whose dimensions are out of bounds.
Block check_bounds(const std::vector<Dim>& dims);

// Checks each of a graph's requirements as soon as all of its sizes are known.
class RequirementChecks {
 public:
  explicit RequirementChecks(const Graph& graph) : waiting_(graph.requirements), unknown_(graph.measures) {}

  // Those that are due, before any part or after this one.
  Block first();
  Block after(const Part& part);

 private:
  std::vector<Requirement> waiting_;
  std::map<std::string, TensorId> unknown_;
};

// What the caller's array `sizes` is given.
Extents sizes_for_caller(const Graph& graph);

// Each function takes the sizes that it uses as its last parameters.
Module with_sizes_passed(Module module);

// The loops as they run when nothing is dead. In them, a size only ever ends something sooner, by a comparison or as
// one side of a minimum.
Expr at_bounds(const Expr& e);

}  // namespace weir

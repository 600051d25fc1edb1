// Named loop axes, and reductions over them.
#pragma once

#include <string>
#include <vector>

#include "weir/ir/bounds.h"

namespace weir {

// A variable that runs from 0 to extent - 1.
struct Axis {
  std::string name;
  int64_t extent = 1;

  bool operator==(const Axis&) const = default;
};

// Axes named prefix0, prefix1, ...
std::vector<Axis> axes_for(const std::string& prefix, const Shape& shape);
Shape shape_of(const std::vector<Axis>& axes);
Index index_of(const std::vector<Axis>& axes);
Ranges ranges_of(const std::vector<Axis>& axes, Ranges others = {});

// Combines `term` over every point of `axes`, in any order.
struct Reduction {
  Op combine = Op::add;  // add, min or max
  std::vector<Axis> axes;
  Expr term;

  bool operator==(const Reduction&) const = default;
};

// The result of combining nothing.
Expr identity_of(Op combine, Type type);

}  // namespace weir

// Putting one part's formula inside another's.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// Trees do not share, so formulas that go into each other can grow exponentially. They stop at this many nodes.
constexpr int64_t kLargestFormula = 1500;

// Binds a part's output axes to the indices of a load of its output.
Bindings at_index(const Index& index);

// The different loads of one tensor in an expression.
std::vector<Expr> loads_from(const Expr& e, TensorId tensor);

// An upper bound on the nodes in `e` once `formula` stands for every load of the tensor.
int64_t size_with(const Expr& e, TensorId tensor, const Expr& formula);

// The layers of `first`, then the other ones of `second`.
std::vector<std::string> joined_layers(std::vector<std::string> first, const std::vector<std::string>& second);

}  // namespace weir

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

// Whether `e` would then be too tall, or have too many lookups inside each other's indices.
bool nests_too_deep(const Expr& e, TensorId tensor, const Expr& formula);

// Those of the axes that the expression follows.
std::vector<Axis> used_by(const Expr& e, std::vector<Axis> axes);

// Adds a constant whose shape is that of the axes, and returns its element.
Expr stored_constant(Graph& graph, const std::vector<Axis>& axes, const Array& data);

// A part that computes `output`, from one whose formulas call that tensor's axes by the names in `axes`.
Part part_over(const Graph& graph, const Tensor& output, const std::vector<Axis>& axes, Part part);

// The two factors of a contraction with constant weights.
struct Weighted {
  Expr data;
  Expr weight;
};

std::optional<Weighted> as_weighted(const Graph& graph, const Part& part);

// The output's axes that a weight follows, and then the window's.
std::vector<Axis> weight_axes(const Graph& graph, const Part& part, const Expr& weight);

// Whether floats are all integers or simple fractions, as in a counting or a binomial filter. Sums of their products
// with small integers are exact, which scaling or transforming them would end.
bool are_fixed_point(const Array& weights);

// The layers of `first`, then the other ones of `second`.
std::vector<std::string> joined_layers(std::vector<std::string> first, const std::vector<std::string>& second);

}  // namespace weir

// What the builder knows of the elements of small tensors. Shape arithmetic is ordinary parts, but an operator that
// takes a shape needs each element as a formula of sizes:
//
//   Concat([1], Unsqueeze(Gather(Shape(x), 1) * 2), t7)   ->   1, 2*n, t7[0]
#pragma once

#include <unordered_map>

#include "weir/graph/graph.h"

namespace weir {

class SizeValues {
 public:
  // Notes the elements of the part's output. Gives them if they all are constants, as those of a fixed axis are.
  std::optional<Array> learn(const Graph& graph, const Part& part);
  // At a row-major position: a constant, a formula of sizes, or else the load that has it from the data.
  Expr element(const Tensor& tensor, int64_t position) const;

 private:
  Expr element_at(const Graph& graph, const Part& part, const Bindings& index) const;

  std::unordered_map<size_t, std::vector<Expr>> elements_;  // by tensor
};

// A formula of sizes in any type, as an extent, if it is whole and no operation in it rounds or wraps:
// cast(i64, ceil(cast(f32, n) / 2.0)) is (n + 1) / 2.
std::optional<Extent> as_extent(const Expr& e);

}  // namespace weir

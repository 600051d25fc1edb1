// Builds a graph one formula at a time. A formula that reads only constants is evaluated on the spot, so shape
// arithmetic never reaches the graph.
//
//   b.map(x.shape, [&](const Index& i) { return max(0.0, x(i)); });
#pragma once

#include <functional>

#include "weir/graph/graph.h"

namespace weir {

class Builder {
 public:
  using Element = std::function<Expr(const Index& i)>;
  using Term = std::function<Expr(const Index& i, const Index& r)>;
  using Epilogue = std::function<Expr(const Index& i, const Expr& total)>;

  Tensor input(const Port& port);
  Tensor constant(Array data);

  // The result's type is the formula's. It has no quantization until the caller sets one on it.
  Tensor map(const Shape& shape, const Element& element);

  // Combines `term` over every r in `window`, by add, min or max, then applies the epilogue, if there is one.
  Tensor reduce(const Shape& shape, Op combine, const Shape& window, const Term& term, const Epilogue& epilogue = {});

  // Any tensor may be an output, also an input, a constant, or one that is an output already.
  void output(const std::string& name, const Tensor& tensor);

  // Names the parts that are built from now on.
  void begin_layer(std::string name) { layer_ = std::move(name); }

  Graph finish() &&;

 private:
  Tensor add(const Shape& shape, Part part);

  Graph graph_;
  std::string layer_;
};

}  // namespace weir

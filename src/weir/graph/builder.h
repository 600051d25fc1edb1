// Builds a graph one formula at a time. A formula that reads only constants is evaluated on the spot, so shape
// arithmetic never reaches the graph. An index that comes from data is clamped to its axis, unless its bounds show that
// it is inside.
//
//   b.map(x.shape, [&](const Index& i) { return max(0.0, x(i)); });
#pragma once

#include <functional>

#include "weir/graph/allowance.h"
#include "weir/graph/graph.h"

namespace weir {

struct Function;

class Builder {
 public:
  using Element = std::function<Expr(const Index& i)>;
  using Term = std::function<Expr(const Index& i, const Index& r)>;
  using Epilogue = std::function<Expr(const Index& i, const Expr& total)>;

  Tensor input(const Port& port);
  Tensor constant(Array data);

  // The result's type is the formula's. It has no quantization until the caller sets one on it. Like that of
  // `reduce`, it may be too large to store: see `require_storable`.
  Tensor map(const Shape& shape, const Element& element);

  // A map that stays a part even if it reads only constants, for weights that are worth more as they are stored. Its
  // result is no constant until the rewrites have had their turn.
  Tensor unfolded_map(const Shape& shape, const Element& element);

  // Combines `term` over every r in `window`, by add, min or max, then applies the epilogue, if there is one.
  Tensor reduce(const Shape& shape, Op combine, const Shape& window, const Term& term, const Epilogue& epilogue = {});

  // A step and a side build their parts with this builder, and may read any tensor that exists. What they make leaves
  // them only through what they return. A running sum over the rows of x:
  //
  //   b.scan(x.shape[0], {zeros}, {x}, [&](const Tensors& carried, const Tensors& slices) {
  //     const Tensor sum = binary(b, carried[0], slices[0], binary_op<Op::add>);
  //     return Tensors{sum, sum};
  //   });
  using Step = std::function<Tensors(const Tensors& carried, const Tensors& slices)>;
  using Side = std::function<Tensors()>;

  // Each sequence has `steps` slices along its first axis. The step returns the next carried values and then slices to
  // stack, and the scan returns the last carried values and then the stacks. Parts that would be the same in every
  // step stay outside the loop.
  Tensors scan(int64_t steps, const Tensors& initial, const Tensors& sequences, const Step& step);

  // For a loop without sequences that stops when its carried value `condition`, one bool, is false: how many steps it
  // takes, up to `limit`. Nothing if that depends on data.
  std::optional<int64_t> count_steps(int64_t limit, const Tensors& initial, size_t condition, const Step& step);

  // The condition is one bool. If it is a constant, only that side is built. Otherwise both give the same shapes.
  Tensors branch(const Tensor& condition, const Side& then, const Side& otherwise);

  // The results have the types and shapes of the function's last buffers. See Routine for what it may do.
  Tensors call(const Function& function, const Tensors& operands);

  // A tensor that holds `initial` after a reset. From then on it holds what the last `update` gave it in the run
  // before. An update does not change what `state` reads as in this run, and does not belong in a step or a side.
  Tensor state(const std::string& name, Array initial);
  void update(const Tensor& state, const Tensor& next);

  // Any tensor may be an output, also an input, a constant, or one that is an output already.
  void output(const std::string& name, const Tensor& tensor);

  // Runs `body`, which builds one node of the model. Any Error gets `place` before its message, also one that comes
  // later from `require_storable`.
  void at_node(const std::string& place, const std::function<void()>& body);

  // Names the parts that are built from now on, and counts one node.
  void begin_layer(std::string name);

  Allowance& allowance() { return allowance_; }

  Graph finish() &&;

 private:
  enum class Folding { now, later };

  Tensor add(const Shape& shape, Part part, Folding folding = Folding::now);
  Tensors add(Routine routine, Tensors results);

  Graph graph_;
  std::string layer_;
  std::vector<std::string> places_;  // of the nodes that are being built, the outermost first
  int64_t nodes_ = 0;
  Allowance allowance_;
  std::vector<TensorId> updates_;  // by state
};

}  // namespace weir

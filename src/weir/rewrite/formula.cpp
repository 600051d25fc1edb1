#include "weir/rewrite/formula.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

namespace weir {
namespace {

// Each level of a formula opens a bracket or two in C, and Clang and the IR's parser take 256.
constexpr int kTallestFormula = 100;

// A lookup in vectors repeats its index for each lane, so each one around another multiplies the tree.
constexpr int kMostNestedLookups = 2;

// The most on any path to a leaf. A lookup is a load whose index is data.
struct Nesting {
  int height = 0;
  int lookups = 0;
};

// With a formula that nests as `inner` in place of each load of the tensor.
Nesting nesting_of(const Expr& e, TensorId tensor, Nesting inner) {
  Nesting most;
  for (const Expr& arg : e.args()) {
    const Nesting below = nesting_of(arg, tensor, inner);
    const int lookups = below.lookups + (e.op() == Op::load && arg.reads_data() ? 1 : 0);
    most = {std::max(most.height, below.height + 1), std::max(most.lookups, lookups)};
  }
  if (e.op() != Op::load || tensor_of(e) != tensor) return most;
  return {most.height + inner.height, most.lookups + inner.lookups};
}

// An upper bound on the nodes in `e` once `formula` stands for every load of the tensor.
int64_t size_with(const Expr& e, TensorId tensor, const Expr& formula) {
  int64_t variables = 0;
  weir::visit(formula, [&](const Expr& node) { variables += node.op() == Op::variable ? 1 : 0; });
  int64_t size = e.size();
  weir::visit(e, [&](const Expr& node) {
    if (node.op() != Op::load || tensor_of(node) != tensor) return;
    int64_t largest_index = 1;
    for (const Expr& index : node.args()) largest_index = std::max(largest_index, index.size());
    size += formula.size() + variables * (largest_index - 1);
  });
  return size;
}

bool nests_too_deep(const Expr& e, TensorId tensor, const Expr& formula) {
  const Nesting nesting = nesting_of(e, tensor, nesting_of(formula, tensor, {}));
  return nesting.height > kTallestFormula || nesting.lookups > kMostNestedLookups;
}

}  // namespace

Bindings bound(const std::vector<Axis>& axes, const Index& index) {
  Bindings bindings;
  for (size_t axis = 0; axis < axes.size(); ++axis) bindings[axes[axis].name] = index[axis];
  return bindings;
}

Bindings at_index(const Index& index) { return bound(axes_for("i", Shape(index.size())), index); }

std::vector<Expr> loads_from(const Expr& e, TensorId tensor) {
  std::vector<Expr> loads = find_all(e, Op::load);
  std::erase_if(loads, [&](const Expr& load) { return tensor_of(load) != tensor; });
  return loads;
}

bool fits_inside(const Part& producer, const Part& reader) {
  const auto size = [&](const Expr& e) { return size_with(e, producer.output, producer.value); };
  const auto too_deep = [&](const Expr& e) { return nests_too_deep(e, producer.output, producer.value); };
  const std::optional<Reduction>& window = reader.reduction;
  if (size(reader.value) + (window ? size(window->term) : 0) > kLargestFormula || too_deep(reader.value)) return false;
  return !window || loads_from(window->term, producer.output).empty() || !too_deep(window->term);
}

Part reading(const Graph& graph, const Part& part, TensorId old, const Tensor& fresh) {
  const auto redirected = [&](const Expr& e) {
    return e.op() == Op::load && tensor_of(e) == old ? fresh(e.args()) : e;
  };
  return transform(graph, part, [&](const Expr& e) { return transform(e, redirected); });
}

bool is_state(const Graph& graph, TensorId tensor) {
  return std::ranges::any_of(graph.states,
                             [&](const State& state) { return state.before == tensor || state.after == tensor; });
}

std::vector<Axis> used_by(const Expr& e, std::vector<Axis> axes) {
  std::erase_if(axes, [&](const Axis& axis) { return !uses(e, axis.name); });
  return axes;
}

Tensor new_tensor(Scalar type, Extents extents) {
  Tensor tensor{.type = type};
  set_extents(tensor, std::move(extents));
  return tensor;
}

Expr stored_constant(Graph& graph, const std::vector<Axis>& axes, const Array& data) {
  return add_tensor(graph, {.type = data.type(), .shape = data.shape(), .data = data})(index_of(axes));
}

Part part_over(const Graph& graph, const Tensor& output, const std::vector<Axis>& axes, Part part) {
  part.output = output.id;
  const Bindings names = bound(axes, index_of(output_axes(graph, part)));
  part.value = substitute(part.value, names);
  if (part.reduction) part.reduction->term = substitute(part.reduction->term, names);
  return transform(graph, std::move(part), std::identity());
}

std::optional<Weighted> as_weighted(const Graph& graph, const Part& part) {
  if (!part.reduction || !is_contraction(part)) return std::nullopt;
  const Expr& term = part.reduction->term;
  const size_t side = is_constant(graph, term.arg(1)) ? 1 : 0;
  if (!is_constant(graph, term.arg(side))) return std::nullopt;
  return Weighted{term.arg(1 - side), term.arg(side)};
}

bool reads_pinned(const Graph& graph, const Expr& e) {
  return std::ranges::any_of(find_all(e, Op::load), [&](const Expr& read) {
    return is_tensor_load(read) && graph.tensors[tensor_of(read)].pinned;
  });
}

std::vector<Axis> weight_axes(const Graph& graph, const Part& part, const Expr& weight) {
  std::vector<Axis> axes = output_axes(graph, part);
  if (part.reduction) axes.insert(axes.end(), part.reduction->axes.begin(), part.reduction->axes.end());
  return used_by(weight, std::move(axes));
}

bool are_fixed_point(const Array& weights) {
  for (int64_t i = 0; i < weights.size(); ++i) {
    if (std::fmod(to_double(weights.type(), weights.at(i)) * 256, 1) != 0) return false;
  }
  return true;
}

void drop_repeats(std::vector<std::string>& layers) {
  if (layers.size() < 2) return;
  std::unordered_set<std::string> seen;
  for (std::string& layer : std::exchange(layers, {})) {
    if (seen.insert(layer).second) layers.push_back(std::move(layer));
  }
}

void pass_layers_on(Part& producer, Part& reader) {
  std::ranges::move(reader.layers, std::back_inserter(producer.layers));
  reader.layers = std::exchange(producer.layers, {});
}

std::vector<std::string> joined_layers(std::vector<std::string> first, const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  drop_repeats(first);
  return first;
}

bool slides_a_window(const Graph& graph, const Part& part) {
  if (!part.reduction) return false;
  for (const Expr& load : find_all(part.reduction->term, Op::load)) {
    for (const Expr& index : load.args()) {
      if (!used_by(index, output_axes(graph, part)).empty() && !used_by(index, part.reduction->axes).empty()) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace weir

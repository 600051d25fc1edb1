#include "weir/graph/builder.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "weir/graph/evaluate.h"
#include "weir/support/error.h"
#include "weir/support/limits.h"

namespace weir {
namespace {

// A constant of one element is better off as a literal: it can fold further, and needs no load.
Expr with_literals(const Graph& graph, const Expr& e) {
  return transform(e, [&](const Expr& node) {
    if (node.op() != Op::load) return node;
    const std::optional<Array>& data = graph.tensors[tensor_of(node)].data;
    return data && data->size() == 1 ? constant(node.type(), data->at(0)) : node;
  });
}

Expr with_indices_inside(const Graph& graph, const Expr& e, const Ranges& ranges) {
  return transform(e, [&](const Expr& node) {
    if (node.op() != Op::load) return node;
    const Shape& shape = graph.tensors[tensor_of(node)].shape;
    Index index = node.args();
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (is_constant(graph, index[axis]) || Interval{0, shape[axis] - 1}.contains(bounds(index[axis], ranges)))
        continue;
      if (shape[axis] == 0) fail("an empty axis has nothing to index");
      index[axis] = clamp(index[axis], 0, shape[axis] - 1);
    }
    return with_args(node, std::move(index));
  });
}

// Within these, no index along one axis wraps, and no count of bytes or operations.
bool can_stream(const Shape& shape) {
  constexpr int64_t kMostElements = int64_t{1} << 38;
  constexpr int64_t kLongestAxis = 1 << 24;
  return shape.size() <= kHighestRank && element_count(shape) <= kMostElements &&
         std::ranges::all_of(shape, [](int64_t extent) { return extent <= kLongestAxis; });
}

}  // namespace

void Builder::at_node(const std::string& place, const std::function<void()>& body) {
  places_.push_back(place);
  try {
    body();
  } catch (const Error& error) {
    places_.pop_back();
    fail("{}: {}", place, error.what());
  }
  places_.pop_back();
}

void Builder::begin_layer(std::string name) {
  if (++nodes_ > kMostNodes)
    fail("the model has more than {} nodes, once its functions and loops are written out", kMostNodes);
  layer_ = std::move(name);
}

Tensor Builder::input(const Port& port) {
  Tensor tensor = add_tensor(graph_, {.type = port.type, .shape = port.shape, .quantization = port.quantization});
  graph_.inputs.push_back({port, tensor.id});
  return tensor;
}

Tensor Builder::constant(Array data) {
  allowance_.earn(data);
  return add_tensor(graph_, {.type = data.type(), .shape = data.shape(), .data = data});
}

Tensor Builder::map(const Shape& shape, const Element& element) {
  return add(shape, {.value = element(index_of(axes_for("i", shape)))});
}

Tensor Builder::unfolded_map(const Shape& shape, const Element& element) {
  return add(shape, {.value = element(index_of(axes_for("i", shape)))}, Folding::later);
}

Tensor Builder::reduce(const Shape& shape, Op combine, const Shape& window, const Term& term,
                       const Epilogue& epilogue) {
  require_tensor_size(window, 1);
  const Index i = index_of(axes_for("i", shape));
  const std::vector<Axis> axes = axes_for("r", window);
  const Reduction reduction{combine, axes, term(i, index_of(axes))};
  const auto finished = [&](const Expr& sum) { return epilogue ? epilogue(i, sum) : sum; };
  if (element_count(window) == 0) return add(shape, {.value = finished(identity_of(combine, reduction.term.type()))});
  return add(shape, {.reduction = reduction, .value = finished(total(reduction.term.type()))});
}

Tensor Builder::add(const Shape& shape, Part part, Folding folding) {
  const Scalar type = part.value.type().scalar;
  if (element_count(shape) == 0) return constant(Array(type, shape, {}));
  part.output = add_tensor(graph_, {.type = type}).id;
  graph_.tensors[part.output].shape = shape;
  if (!can_stream(shape)) require_tensor_size(shape, size_of(type));
  if (bytes_of(graph_.tensors[part.output]) > kLargestTensor) {
    graph_.tensors[part.output].place = fmt::format("{}", fmt::join(places_, ": "));
  }
  if (!layer_.empty()) part.layers = {layer_};
  const Ranges ranges = ranges_of(graph_, part);
  part = transform(graph_, std::move(part),
                   [&](const Expr& e) { return with_indices_inside(graph_, with_literals(graph_, e), ranges); });
  if (find_all(part.value, Op::total).empty()) part.reduction.reset();

  Tensor& result = graph_.tensors[part.output];
  const bool is_known = inputs_of(graph_, part).empty();
  if (is_known) require_tensor_size(shape, size_of(type));
  if (folding == Folding::now && is_known) {
    allowance_.spend(expense_of(graph_, part));
    result.data = evaluate(graph_, part);
  } else {
    graph_.parts.push_back(std::move(part));
  }
  return result;
}

Tensor Builder::state(const std::string& name, Array initial) {
  Tensor tensor = add_tensor(graph_, {.type = initial.type(), .shape = initial.shape()});
  graph_.states.push_back({name, std::move(initial), tensor.id, tensor.id});
  updates_.push_back(tensor.id);
  return tensor;
}

void Builder::update(const Tensor& state, const Tensor& next) {
  const auto found = std::ranges::find(graph_.states, state.id, &State::before);
  ensure(found != graph_.states.end(), "only state is updated");
  if (next.type != state.type || element_count(next.shape) != element_count(state.shape)) {
    fail("the state \"{}\" is {} of shape {}, and cannot be given {} of shape {}", found->name, numpy_name(state.type),
         shape_text(state.shape), numpy_name(next.type), shape_text(next.shape));
  }
  updates_[found - graph_.states.begin()] = next.id;
}

void Builder::output(const std::string& name, const Tensor& tensor) {
  require_storable(tensor);
  const TensorId id = own_tensor(graph_, tensor.id, name);
  graph_.outputs.push_back({{name, tensor.type, tensor.shape, tensor.quantization}, id});
}

Graph Builder::finish() && {
  for (size_t k = 0; k < updates_.size(); ++k) {
    graph_.states[k].after = own_tensor(graph_, updates_[k], graph_.states[k].name);
  }
  return without_dead_parts(std::move(graph_));
}

}  // namespace weir

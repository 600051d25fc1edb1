#include <algorithm>

#include "weir/graph/propagator.h"
#include "weir/rewrite/formula.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

std::vector<size_t> long_axes(const Tensor& tensor) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

// A vector is one row.
std::optional<size_t> outermost_axis(const Tensor& tensor) {
  const std::vector<size_t> axes = long_axes(tensor);
  return axes.size() > 1 ? std::optional(axes.front()) : std::nullopt;
}

// The one output axis that moves a load along its tensor's rows.
std::optional<size_t> axis_along_rows(const Graph& graph, const Part& part) {
  const std::vector<Axis> axes = output_axes(graph, part);
  for (const Expr& load : loads_of(part)) {
    const std::optional<size_t> rows = graph.tensors[tensor_of(load)].row_axis;
    if (!rows) continue;
    const auto moves = [&](const Axis& axis) { return uses(load.arg(*rows), axis.name); };
    if (std::ranges::count_if(axes, moves) == 1) return std::ranges::find_if(axes, moves) - axes.begin();
  }
  return std::nullopt;
}

// Rows along the innermost axis of several would be single elements, far apart.
bool can_be_rows(const Tensor& tensor, size_t axis) {
  const std::vector<size_t> axes = long_axes(tensor);
  return !axes.empty() && (axes.size() == 1 || axis != axes.back());
}

// As the heads of one query share their keys. A call for each row would load them again, and the whole is a small
// matrix.
bool shares_an_operand_in_groups(const Graph& graph, const Part& part) {
  const std::vector<size_t> axes = long_axes(graph.tensors[part.output]);
  if (!part.reduction || !is_contraction(part) || as_weighted(graph, part) || axes.size() != 2) return false;
  const Expr row = variable(output_axes(graph, part)[axes.front()].name);
  return std::ranges::any_of(find_all(part.reduction->term, Op::load), [&](const Expr& load) {
    return std::ranges::any_of(load.args(),
                               [&](const Expr& index) { return index.op() == Op::div && index.arg(0) == row; });
  });
}

// An input's rows are those that its first reader's rows come from.
std::optional<size_t> rows_of_input(const Graph& graph, const Tensor& input, const Part& reader,
                                    const std::vector<Expr>& loads) {
  const std::optional<size_t> rows = outermost_axis(graph.tensors[reader.output]);
  for (const Expr& load : loads) {
    if (!rows) break;
    const std::string name = output_axes(graph, reader)[*rows].name;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (uses(load.arg(axis), name) && can_be_rows(input, axis)) return axis;
    }
  }
  return outermost_axis(input);
}

}  // namespace

Graph choose_row_axes(Graph graph) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<std::vector<Expr>> first_loads(graph.tensors.size());  // those of each tensor's first reader
  for (size_t position = 0; position < graph.parts.size(); ++position) {
    for (const Expr& load : loads_of(graph.parts[position])) {
      const TensorId id = tensor_of(load);
      if (!readers[id].empty() && readers[id].front() == position) first_loads[id].push_back(load);
    }
  }
  for (const TensorId id : inputs_of(graph)) {
    Tensor& input = graph.tensors[id];
    if (!readers[input.id].empty())
      input.row_axis = rows_of_input(graph, input, graph.parts[readers[input.id].front()], first_loads[id]);
  }
  for (const Part& part : graph.parts) {
    if (shares_an_operand_in_groups(graph, part)) {
      graph.tensors[part.output].row_axis.reset();
      continue;
    }
    const std::optional<size_t> follows = axis_along_rows(graph, part);
    for (const TensorId id : outputs_of(part)) {
      Tensor& output = graph.tensors[id];
      const bool free_to_follow = is_output(graph, id) || long_axes(output).size() == 1;
      output.row_axis = follows && free_to_follow && can_be_rows(output, *follows) ? follows : outermost_axis(output);
    }
  }
  for (Tensor& tensor : graph.tensors) {
    if (tensor.row_axis && tensor.shape[*tensor.row_axis] > kMostRows) tensor.row_axis.reset();
  }
  return graph;
}

}  // namespace weir

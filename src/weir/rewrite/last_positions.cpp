#include "weir/rewrite/last_positions.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "weir/rewrite/formula.h"
#include "weir/support/error.h"

namespace weir {
namespace {

Boundary& output_named(Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (Boundary& output : graph.outputs) {
    if (output.port.name == name) return output;
    names.push_back('"' + output.port.name + '"');
  }
  fail("--last names \"{}\", which is not among the outputs: {}", name, fmt::join(names, ", "));
}

size_t axis_to_cut(const Port& port, std::optional<int64_t> given) {
  const Extents extents = extents_of(port);
  const int64_t rank = std::ssize(extents);
  if (given && (*given < -rank || *given >= rank))
    fail("--last: \"{}\" has the shape {}, and no axis {}", port.name, extents.text(), *given);
  if (given) return *given < 0 ? *given + rank : *given;
  const auto is_open = [](const Extent& extent) { return !extent.is_fixed(); };
  if (std::ranges::count_if(extents, is_open) != 1) {
    fail("--last: \"{0}\" has the shape {1}, in which not exactly one axis is open; name one, as in --last {0}=1",
         port.name, extents.text());
  }
  return std::ranges::find_if(extents, is_open) - extents.begin();
}

// Appends the part that copies the last position, and makes its result the output.
void cut_output(Graph& graph, Boundary& output, size_t axis) {
  Port& port = output.port;
  const Extents whole = extents_of(port);
  const std::string empty = fmt::format("--last: axis {} of \"{}\" must not be empty", axis, port.name);
  if (whole[axis].bound() < 1) fail("{}", empty);
  if (whole[axis].least() < 1) graph.requirements.push_back({less(0, whole[axis]), empty});

  const Tensor source = graph.tensors[output.tensor];
  Extents extents = whole;
  extents[axis] = 1;
  const Tensor last = add_tensor(graph, new_tensor(source.type, extents));
  Index index = index_of(axes_for("i", last.shape));
  index[axis] = max(whole[axis] - 1, 0);
  const Expr element = source(index_before_reshape(extents_of(source), whole, index));
  if (bytes_of(last) > 0)
    graph.parts.push_back(
        transform(graph, {.layers = {port.name}, .output = last.id, .value = element}, std::identity()));
  output.tensor = last.id;
  port.shape = last.shape;
  port.extents = last.extents;
}

// For each long axis along which all of the loads stay at one position, that position.
std::map<size_t, Expr> shared_positions(const Tensor& tensor, const std::vector<Expr>& loads) {
  std::map<size_t, Expr> positions;
  for (size_t axis = 0; axis < tensor.rank() && !loads.empty(); ++axis) {
    const Expr& position = loads.front().arg(axis);
    const auto agrees = [&](const Expr& load) { return load.arg(axis) == position; };
    const bool is_inside = Interval{0, tensor.shape[axis] - 1}.contains(bounds(position, {}));
    if (tensor.shape[axis] > 1 && is_of_sizes(position) && is_inside && std::ranges::all_of(loads, agrees))
      positions.emplace(axis, position);
  }
  return positions;
}

// Makes the part compute only what its readers load. Returns whether that is less.
bool narrow_to_readers(Graph& graph, Part& part, const std::vector<size_t>& readers) {
  Tensor& tensor = graph.tensors[part.output];
  std::vector<Expr> loads;
  for (const size_t reader : readers) {
    std::ranges::copy_if(loads_of(graph.parts[reader]), std::back_inserter(loads),
                         [&](const Expr& load) { return tensor_of(load) == tensor.id; });
  }
  const std::map<size_t, Expr> positions = shared_positions(tensor, loads);
  if (positions.empty()) return false;

  const std::vector<Axis> axes = output_axes(graph, part);
  Extents extents = extents_of(tensor);
  Bindings fixed;
  for (const auto& [axis, position] : positions) {
    extents[axis] = 1;
    fixed[axes[axis].name] = position;
  }
  set_extents(tensor, extents);
  part = transform(graph, part, [&](const Expr& e) { return substitute(e, fixed); });
  const auto from_start = [&](const Expr& node) {
    if (node.op() != Op::load || tensor_of(node) != tensor.id) return node;
    Index index = node.args();
    for (const auto& entry : positions) index[entry.first] = 0;
    return with_args(node, index);
  };
  for (const size_t reader : readers)
    graph.parts[reader] =
        transform(graph, graph.parts[reader], [&](const Expr& e) { return transform(e, from_start); });
  return true;
}

}  // namespace

Graph with_last_positions(Graph graph, const LastPositions& wanted) {
  if (wanted.empty()) return graph;
  const size_t own = graph.parts.size();
  for (const auto& [name, axis] : wanted) {
    Boundary& output = output_named(graph, name);
    cut_output(graph, output, axis_to_cut(output.port, axis));
  }
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<bool> narrowed(own, false);
  narrowed.resize(graph.parts.size(), true);
  for (size_t position = own; position-- > 0;) {
    Part& part = graph.parts[position];
    if (part.routine || is_output(graph, part.output)) continue;
    if (std::ranges::all_of(readers[part.output], [&](size_t reader) -> bool { return narrowed[reader]; }))
      narrowed[position] = narrow_to_readers(graph, part, readers[part.output]);
  }
  return without_dead_parts(std::move(graph));
}

}  // namespace weir

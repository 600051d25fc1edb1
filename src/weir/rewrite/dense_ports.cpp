#include "weir/rewrite/dense_ports.h"

#include <algorithm>

#include "weir/graph/routine.h"
#include "weir/graph/weighs_channels.h"
#include "weir/ir/function_builder.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"

namespace weir {

namespace {

// A size from data might not have been checked against the array yet.
bool keeps_to_extents(const Graph& graph, const Part& part) {
  return !part.routine && !part.reduction && std::ranges::none_of(sizes_of(graph, part), depends_on_data);
}

void make_dense(Graph& graph, TensorId tensor);

// A scan that takes the tensor as one sequence, or gives it as a stack, leaves the matter to its body.
bool hand_to_body(const Graph& graph, Part& part, TensorId tensor) {
  if (!part.routine || !std::holds_alternative<Scan>(part.routine->kind)) return false;
  Routine routine = *part.routine;
  Scan& scan = std::get<Scan>(routine.kind);
  const bool reads = std::ranges::count(routine.operands, tensor) == 1;
  const std::vector<TensorId>& side = reads ? routine.operands : routine.results;
  const auto position = static_cast<size_t>(std::ranges::find(side, tensor) - side.begin());
  if (scan.condition || position < scan.carried || position >= (reads ? scan.carried + scan.sequences : side.size()))
    return false;
  const TensorId slice = (reads ? scan.body.inputs : scan.body.outputs)[position].tensor;
  const Extents& whole = graph.tensors[tensor].extents;
  if (whole.front() != Extent(scan.count.value_or(scan.steps)) ||
      Extents(whole.begin() + 1, whole.end()).product() != extents_of(scan.body.tensors[slice]).product())
    return false;
  make_dense(scan.body, slice);
  part = part_for(std::move(routine), part.layers);
  return true;
}

Part reading_instead(const Graph& graph, const Part& part, TensorId old, const Tensor& fresh) {
  if (!part.routine) return reading(graph, part, old, fresh);
  Routine routine = *part.routine;
  std::ranges::replace(routine.operands, old, fresh.id);
  return part_for(std::move(routine), part.layers);
}

void make_dense_input(Graph& graph, const Tensor& input) {
  std::optional<Tensor> padded;
  size_t first = 0;
  const std::vector<size_t> readers = readers_of(graph)[input.id];
  for (const size_t reader : readers) {
    Part& part = graph.parts[reader];
    if (keeps_to_extents(graph, part) || hand_to_body(graph, part, input.id)) continue;
    if (!padded) {
      padded = add_tensor(graph, input);
      first = reader;
    }
    part = reading_instead(graph, part, input.id, *padded);
  }
  graph.tensors[input.id].dense = true;
  if (padded)
    graph.parts.insert(graph.parts.begin() + static_cast<ptrdiff_t>(first),
                       copy_of(graph, input, padded->id, "spread input"));
}

// Whether its rows lie where they would at the bounds.
bool has_fixed_strides(const Tensor& tensor) {
  const auto outermost = std::ranges::find_if(tensor.extents, [](const Extent& extent) { return extent.bound() > 1; });
  return outermost == tensor.extents.end() || Extents(outermost + 1, tensor.extents.end()).is_fixed();
}

// A product with weights stops at its last live row, so it can write an array whose only open axis is those rows.
bool writes_exactly(const Graph& graph, const Part& part) {
  if (part.routine || !part.reduction) return !part.routine;
  const Tensor& output = graph.tensors[part.output];
  const auto open = std::ranges::find_if_not(output.extents, &Extent::is_fixed);
  return has_fixed_strides(output) && open->bound() > 1 &&
         weighs_channels(graph, part, output_axes(graph, part)[open - output.extents.begin()].name);
}

void make_dense_output(Graph& graph, const Tensor& output) {
  const auto writes = [&](const Part& part) { return std::ranges::count(outputs_of(part), output.id) > 0; };
  const auto writer = std::ranges::find_if(graph.parts, writes);
  const bool is_last = readers_of(graph)[output.id].empty();
  if (is_last && (writes_exactly(graph, *writer) || hand_to_body(graph, *writer, output.id))) {
    graph.tensors[output.id].dense = true;
    return;
  }
  const TensorId dense = add_tensor(graph, output).id;
  graph.tensors[dense].dense = true;
  std::ranges::find(graph.outputs, output.id, &Boundary::tensor)->tensor = dense;
  graph.parts.insert(writer + 1, copy_of(graph, output, dense, "pack output"));
}

void make_dense(Graph& graph, TensorId tensor) {
  const Tensor own = graph.tensors[tensor];
  if (own.extents.empty() || bytes_of(own) == 0) return;
  is_input(graph, tensor) ? make_dense_input(graph, own) : make_dense_output(graph, own);
}

// Moves the live elements between a tensor at its bounds and a dense vector.
Function mover(const Tensor& tensor, bool packs) {
  const int64_t count = element_count(tensor.shape);
  FunctionBuilder f(packs ? "pack" : "spread");
  const Elements from = f.input("from", tensor.type, {count});
  const Elements to = f.output("to", tensor.type, {count});
  f.parallel("k", count, [&](const Expr& k) {
    const Index index = unflatten(k, tensor.shape);
    const Expr dense = tensor.extents.flatten(index);
    f.when(conjunction(tensor.extents.guards(index)), [&] { f.set(to(packs ? dense : k), from(packs ? k : dense)); });
  });
  return std::move(f).finish();
}

}  // namespace

Graph with_dense_ports(Graph graph, Io io) {
  for (size_t k = 0; io != Io::stream && k < graph.inputs.size(); ++k) make_dense(graph, graph.inputs[k].tensor);
  for (size_t k = graph.outputs.size(); k-- > 0;) make_dense(graph, graph.outputs[k].tensor);
  // In the workspace, a row that is done with gives its bytes to others. So rows that move about count as one.
  for (Tensor& tensor : graph.tensors) {
    if (io == Io::shared && tensor.dense && !has_fixed_strides(tensor)) tensor.row_axis.reset();
  }
  return graph;
}

Graph with_flat_ports(Graph graph) {
  for (const bool packs : {false, true}) {
    for (Boundary& boundary : packs ? graph.outputs : graph.inputs) {
      const Tensor own = graph.tensors[boundary.tensor];
      if (own.extents.empty() || bytes_of(own) == 0) continue;
      const TensorId flat = boundary.tensor =
          add_tensor(graph, {.type = own.type, .shape = {element_count(own.shape)}}).id;
      graph.parts.insert(packs ? graph.parts.end() : graph.parts.begin(),
                         part_for({mover(own, packs), {packs ? own.id : flat}, {packs ? flat : own.id}},
                                  {packs ? "pack output" : "spread input"}));
    }
  }
  return without_dead_parts(std::move(graph));
}

}  // namespace weir

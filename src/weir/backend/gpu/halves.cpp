#include "weir/backend/gpu/halves.h"

#include <algorithm>

#include "weir/graph/routine.h"

namespace weir::gpu {
namespace {

Expr with_widening_outside(const Expr& node) {
  const Scalar type = node.type().scalar;
  if (node.op() == Op::cast && is_half(type) && node.arg(0).op() != Op::constant) {
    return narrowed_to(type, node.arg(0)).value_or(node);
  }
  const std::optional<Expr> source = node.op() == Op::select && is_float(type) ? narrow_source(node) : std::nullopt;
  return source ? cast(type, *source) : node;
}

}  // namespace

Graph with_narrow_tensors(Graph graph) {
  graph = transform_subgraphs(std::move(graph), with_narrow_tensors);
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  const auto as_stored = [&](const Expr& node) {
    if (node.op() != Op::load) return with_widening_outside(node);
    return cast(node.type().scalar, graph.tensors[tensor_of(node)](node.args()));
  };
  for (Part& part : graph.parts) {
    if (part.routine) continue;
    part = transform(graph, part, [&](const Expr& e) { return transform(e, as_stored); });
    const std::optional<Expr> source = half_source(part.value);
    if (!source || is_output(graph, part.output)) continue;
    const auto is_routine = [&](size_t reader) { return graph.parts[reader].routine != nullptr; };
    if (std::ranges::any_of(readers[part.output], is_routine)) continue;
    part.value = *source;
    graph.tensors[part.output].type = source->type().scalar;
  }
  return graph;
}

Graph with_single_roundings(Graph graph) {
  graph = transform_subgraphs(std::move(graph), with_single_roundings);
  for (Part& part : graph.parts) {
    if (!part.reduction || !is_contraction(part) || !is_half(part.value.type().scalar)) continue;
    const auto is_like_result = [&](const std::optional<Expr>& e) { return e && e->type() == part.value.type(); };
    if (std::ranges::none_of(part.reduction->term.args(), is_like_result, narrow_source)) continue;
    part.value = transform(part.value, [&](const Expr& node) {
      if (node.op() != Op::cast || !is_like_result(narrow_source(node)) || node.arg(0).op() != Op::cast) return node;
      const Expr& exact = node.arg(0).arg(0);
      return exact.type() == node.type() && !find_all(exact, Op::total).empty() ? exact : node;
    });
  }
  return graph;
}

}  // namespace weir::gpu

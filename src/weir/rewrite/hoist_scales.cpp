#include <algorithm>
#include <cmath>

#include "weir/graph/propagator.h"
#include "weir/rewrite/formula.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// Whether the tensor only rearranges an input or a state. Scaling anything else is its producer's epilogue, and free.
bool lies_outside(const Graph& graph, const std::vector<const Part*>& producers, TensorId tensor) {
  while (!is_input(graph, tensor) && !is_state(graph, tensor)) {
    const Part* part = producers[tensor];
    if (part == nullptr || part->value.op() != Op::load) return false;
    tensor = tensor_of(part->value);
  }
  return true;
}

// Whether the tensor is one factor of the part's products, and the part has no other use for it.
bool is_one_factor(const Graph& graph, const Part& part, TensorId tensor) {
  if (!part.reduction || !is_contraction(part) || as_weighted(graph, part) || !loads_from(part.value, tensor).empty())
    return false;
  const Expr& term = part.reduction->term;
  const size_t side = loads_from(term.arg(0), tensor).empty() ? 1 : 0;
  const std::optional<PaddedRead> read =
      term.arg(side).op() != Op::cast ? as_padded_read(term.arg(side)) : std::nullopt;
  return read && tensor_of(read->load) == tensor && loads_from(term.arg(1 - side), tensor).empty() &&
         (!read->fill || read->fill->value().real == 0);
}

// Within these, the sum without the scale is hardly more likely to overflow or to vanish.
bool is_moderate(const Expr& scale) {
  constexpr double kLargestScale = 256;
  if (scale.op() != Op::constant || scale.type() != Scalar::f32) return false;
  const double size = std::abs(scale.value().real);
  return size >= 1 / kLargestScale && size <= kLargestScale;
}

}  // namespace

Graph hoist_scales(Graph graph) {
  const std::vector<std::vector<size_t>> readers = readers_of(graph);
  std::vector<const Part*> producers(graph.tensors.size());
  for (Part& map : graph.parts) {
    producers[map.output] = &map;
    const Expr scaled = map.value;
    if ((scaled.op() != Op::mul && scaled.op() != Op::div) || is_output(graph, map.output)) continue;
    const size_t side = scaled.op() == Op::mul && is_moderate(scaled.arg(0)) ? 1 : 0;
    const Expr& load = scaled.arg(side);
    const auto is_product = [&](size_t reader) { return is_one_factor(graph, graph.parts[reader], map.output); };
    if (load.op() != Op::load || !is_moderate(scaled.arg(1 - side)) ||
        !lies_outside(graph, producers, tensor_of(load)) || !std::ranges::all_of(readers[map.output], is_product))
      continue;
    map.value = load;
    const Expr sum = total(Scalar::f32);
    for (const size_t reader : readers[map.output]) {
      Expr& value = graph.parts[reader].value;
      value = replace(value, sum, apply(scaled.op(), sum, scaled.arg(1 - side)));
    }
  }
  return graph;
}

}  // namespace weir

#include "weir/graph/allowance.h"
#include "weir/graph/evaluate.h"
#include "weir/rewrite/rewrite.h"

namespace weir {

Graph fold_constant_parts(Graph graph) {
  Allowance allowance;
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.data) allowance.earn(*tensor.data);
  }
  std::erase_if(graph.parts, [&](const Part& part) {
    if (part.routine || !inputs_of(graph, part).empty() || !sizes_of(graph, part).empty() ||
        is_output(graph, part.output))
      return false;
    allowance.spend(expense_of(graph, part));
    graph.tensors[part.output].data = evaluate(graph, part);
    return true;
  });
  return graph;
}

}  // namespace weir

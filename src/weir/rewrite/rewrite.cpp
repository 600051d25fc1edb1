#include "weir/rewrite/rewrite.h"

#include "weir/graph/routine.h"
#include "weir/rewrite/integers.h"

namespace weir {
namespace {

Graph rewritten(Graph graph, bool reorders) {
  graph = transform_subgraphs(std::move(graph), [&](Graph inner) { return rewritten(std::move(inner), reorders); });
  // Inlining brings a reduction and its epilogue together where a reshape stood between them, so fusion runs again.
  for (const auto step : {describe_quantized_ports, sink_dequantizers, fold_constant_parts, fold_zero_points,
                          use_integer_quantizers, fuse_epilogues, hoist_scales, inline_maps, fuse_epilogues,
                          share_tables, fold_scales, choose_storage_order, drop_reshapes, choose_row_axes}) {
    if (reorders || step != choose_storage_order) graph = step(std::move(graph));
  }
  return graph;
}

}  // namespace

Graph rewrite(Graph graph) { return rewritten(std::move(graph), true); }
Graph rewrite_in_model_order(Graph graph) { return rewritten(std::move(graph), false); }

}  // namespace weir

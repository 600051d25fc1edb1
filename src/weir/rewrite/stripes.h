// Cuts a run of parts into stripes of columns or channels. The last part's axis is divided, and propagators give each
// part before it the box that a stripe needs. Each stripe has clones of its own, with tensors the size of their boxes.
//
// Along an axis of the output, a map joins the pieces. Where windows overlap, the halo is computed twice:
//
//   a[.., 0-4]  ->  b[.., 0-3]  --.
//   a[.., 3-7]  ->  b[.., 4-7]  --+->  b
//
// Along an axis of the reduction, each stripe adds to the sums of the one before, and the last applies the epilogue:
//
//   expand[.., 0-47]   ->  depthwise[.., 0-47]   ->  sums
//   expand[.., 48-95]  ->  depthwise[.., 48-95]  ->  sums + ...  ->  projected
#pragma once

#include <map>
#include <span>

#include "weir/graph/propagator.h"

namespace weir {

// Every part of the run leads to the last, and only the last one's output is needed outside it.
struct Striping {
  size_t begin = 0;  // positions in Graph::parts
  size_t end = 0;
  Axis axis;          // of the last part's output or reduction
  int64_t count = 2;  // from 2 to the axis's extent

  bool operator==(const Striping&) const = default;
};

struct StripedGraph {
  Graph graph;
  std::map<TensorId, std::string> pieces;  // What each clone computes: "columns 0-29".
  int64_t halo_macs = 0;
};

// Whether the axis is the reduction's, so that stripes hand on sums and need no joining.
bool carries_sums(const Graph& graph, const Striping& striping);

// What one stripe needs of each tensor that the run reads or writes. Rows are never cut.
std::map<TensorId, Box> boxes_of(const Graph& graph, const Striping& striping, int64_t stripe);

// The runs are in order, and do not overlap. Integers stay exact, and float sums change their order.
StripedGraph cut_into_stripes(const Graph& graph, std::span<const Striping> stripings);

}  // namespace weir

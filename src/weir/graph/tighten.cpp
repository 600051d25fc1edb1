#include "weir/graph/tighten.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "weir/graph/masks.h"
#include "weir/graph/routine.h"

namespace weir {
namespace {

int64_t required_bound(const Graph& graph, const Extent& extent) {
  int64_t most = extent.bound();
  for (const auto& [condition, reason] : graph.requirements) {
    const Op op = condition.op();
    const bool compares = op == Op::equal || op == Op::less || op == Op::less_equal;
    if (!compares || condition.arg(0).type() != Scalar::i32 || depends_on_data(condition)) continue;
    for (size_t side = 0; side < (op == Op::equal ? 2 : 1); ++side) {
      const Extent excess = extent - Extent(condition.arg(side));
      const int64_t other = range_of(condition.arg(1 - side)).max - (op == Op::less ? 1 : 0);
      if (excess.is_fixed()) most = std::min(most, other + excess.bound());
    }
  }
  return most;
}

std::set<TensorId> seen_as_stored(const Graph& graph) {
  std::set<TensorId> seen;
  for (const auto& side : {inputs_of(graph), outputs_of(graph)}) seen.insert(side.begin(), side.end());
  for (const Part& part : graph.parts) {
    if (!part.routine) continue;
    seen.insert(part.routine->operands.begin(), part.routine->operands.end());
    seen.insert(part.routine->results.begin(), part.routine->results.end());
  }
  return seen;
}

class Tightener {
 public:
  Tightener(Graph& graph, const Extent& longest, int64_t most) : graph_(graph), longest_(longest), most_(most) {}

  void run() {
    const std::set<TensorId> seen = seen_as_stored(graph_);
    for (Tensor& tensor : graph_.tensors) {
      if (tensor.extents.empty() || seen.contains(tensor.id)) continue;
      Extents extents = tensor.extents;
      for (size_t axis = 0; axis < extents.size(); ++axis) {
        if (!shrinks(extents[axis])) continue;
        extents[axis] = min(extents[axis], most_);
        shortened_.emplace(tensor.id, axis);
      }
      set_extents(tensor, extents);
    }
    for (Part& part : graph_.parts) {
      if (part.routine) continue;
      if (part.reduction) shorten(*part.reduction, output_axes(graph_, part));
      const Ranges ranges = ranges_of(graph_, part);
      part = transform(graph_, std::move(part), [&](const Expr& e) { return with_clamps(e, ranges); });
    }
  }

 private:
  bool shrinks(const Extent& extent) {
    if (extent.is_fixed() || extent.bound() <= most_) return false;
    const auto [entry, fresh] = known_.try_emplace(extent.expr());
    if (fresh) entry->second = !maybe_less(longest_, extent);
    return entry->second;
  }

  void shorten(Reduction& reduction, const std::vector<Axis>& outputs) {
    for (Axis& axis : reduction.axes) {
      const std::optional<Mask> mask = axis.extent > most_ ? mask_along(reduction, axis, outputs) : std::nullopt;
      if (!mask || !shrinks(Extent(mask->end))) continue;
      reduction.term = replace(reduction.term, mask->guard, less(variable(axis.name), min(Extent(mask->end), most_)));
      axis.extent = most_;
    }
  }

  // A reader that has not shrunk still has dead elements, whose indices must stay inside.
  Expr with_clamps(const Expr& e, const Ranges& ranges) const {
    return transform(e, [&](const Expr& node) {
      if (node.op() != Op::load) return node;
      Index index = node.args();
      for (size_t axis = 0; axis < index.size(); ++axis) {
        if (shortened_.contains({tensor_of(node), axis}) && bounds(index[axis], ranges).max >= most_)
          index[axis] = min(index[axis], most_ - 1);
      }
      return with_args(node, std::move(index));
    });
  }

  Graph& graph_;
  const Extent& longest_;
  int64_t most_;
  std::unordered_map<Expr, bool, ExprHash> known_;
  std::set<std::pair<TensorId, size_t>> shortened_;
};

}  // namespace

Graph tightened(Graph graph, const Extent& extent) {
  const int64_t most = extent.is_fixed() ? 0 : required_bound(graph, extent);
  if (most > std::max<int64_t>(extent.least(), 1) && most < extent.bound()) Tightener(graph, extent, most).run();
  return graph;
}

}  // namespace weir

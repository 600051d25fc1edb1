// Reads off a formula where a tensor differs from an older one, and writes just that. Of the join
//
//   present[i0, i1] = select(i0 < past, before[i0, i1], fresh[i0 - past, i1])
//
// there is one patch: where past <= i0, the value fresh[i0 - past, i1]. Its function loops over those rows alone.
#pragma once

#include "weir/graph/routine.h"

namespace weir {

struct Patch {
  std::vector<Expr> conditions;  // A condition may load only what those before it guard.
  Expr value;

  bool operator==(const Patch&) const = default;
};

// Outside its patches, which never overlap, an element is that of the older tensor at `source`.
struct Difference {
  Index source;
  std::vector<Patch> patches;
};

class PatchFinder {
 public:
  PatchFinder(const Graph& graph, TensorId older);

  // Of a tensor's element at this index. It looks through reshapes, transposes and casts that lose nothing.
  std::optional<Difference> difference(const Tensor& tensor, const Index& index, const Ranges& ranges) const;

  // Whether that finds patches in the map's own formula, and they and the older tensor's elements are those that
  // `newer` has at the same source. It then gives that source.
  std::optional<Index> source_in(const Part& map, const Tensor& newer) const;

 private:
  std::optional<Expr> formula_at(const Expr& load, const Ranges& ranges) const;
  Expr without_moves(const Expr& e, const Ranges& ranges, int depth = 0) const;
  std::optional<Difference> descend(const Expr& e, const Ranges& ranges, int depth) const;

  const Graph& graph_;
  const Tensor& older_;
  std::vector<const Part*> maps_;  // by the tensor that they compute
};

// How many positions the patch may have along each axis of a tensor of these extents.
Extents reach_of(const Patch& patch, const Extents& extents);

// The update that applies the patches to `old`, within the extents, and gives `result`.
Routine update_of(const Graph& graph, const std::vector<Patch>& patches, const Extents& extents, TensorId old,
                  TensorId result);

}  // namespace weir

#include "weir/rewrite/mask_ends.h"

#include <algorithm>
#include <utility>

#include "weir/graph/evaluate.h"
#include "weir/graph/masks.h"
#include "weir/graph/routine.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/formula.h"

namespace weir {
namespace {

// On a shorter line, loops with ends of their own cost more than they save.
constexpr int64_t kShortestMaskedLine = 16;

// The difference of two such numbers cannot wrap.
constexpr Interval kModestIndices{-(1 << 29), 1 << 29};

// The position along the axis from which a comparison fails.
std::optional<Expr> end_of_guard(const Expr& guard, const Axis& axis, const Ranges& ranges) {
  if ((guard.op() != Op::less && guard.op() != Op::less_equal) || guard.arg(0).type() != Scalar::i32)
    return std::nullopt;
  const auto is_modest = [&](const Expr& side) { return kModestIndices.contains(bounds(side, ranges)); };
  if (!std::ranges::all_of(guard.args(), is_modest) || !find_all(guard, Op::total).empty()) return std::nullopt;
  const Expr excess = guard.arg(0) - guard.arg(1) - (guard.op() == Op::less ? 0 : 1);
  if (stride_in(excess, axis.name) != 1) return std::nullopt;
  return to_expr(linear(variable(axis.name) - excess));
}

// Of a part whose value is a constant from some end on, if that end follows data or the other axes.
std::optional<Tail> tail_of_lines(const Graph& graph, const Part& part) {
  const Expr& value = part.value;
  if (part.routine || value.op() != Op::select || value.arg(2).op() != Op::constant || value.type() != Scalar::f32)
    return std::nullopt;
  const std::vector<Axis> axes = output_axes(graph, part);
  if (axes.empty() || axes.back().extent < kShortestMaskedLine) return std::nullopt;
  std::optional<Expr> end;
  std::vector<Expr> others;
  for (const Expr& guard : conjuncts(value.arg(0))) {
    const std::optional<Expr> own = end_of_guard(guard, axes.back(), ranges_of(axes));
    if (own) end = end ? min(*end, *own) : *own;
    if (!own) others.push_back(guard);
  }
  if (!end || (used_by(*end, axes).empty() && !end->reads_data())) return std::nullopt;
  return Tail{*end, select(conjunction(others), value.arg(1), value.arg(2)), value.arg(2)};
}

// The load that takes the reduction along a line of the tensor, if the line's tail adds nothing to it.
std::optional<Expr> load_along_line(const Part& reader, TensorId tensor, const Expr& fill) {
  if (!reader.reduction || reader.reduction->axes.size() != 1) return std::nullopt;
  const Reduction& reduction = *reader.reduction;
  const std::string& step = reduction.axes[0].name;
  for (const Expr& load : loads_from(reduction.term, tensor)) {
    const Index& index = load.args();
    const auto moves = [&](const Expr& e) { return uses(e, step) || e.reads_data(); };
    if (index.back() != variable(step) || std::any_of(index.begin(), index.end() - 1, moves)) continue;
    if (adds_nothing(reduction.combine, simplify(replace(reduction.term, load, fill)))) return load;
  }
  return std::nullopt;
}

class MaskEnds {
 public:
  explicit MaskEnds(Graph graph) : graph_(std::move(graph)), readers_(readers_of(graph_)) {}

  Graph run() && {
    std::vector<Part> parts = std::exchange(graph_.parts, {});
    for (Part& part : parts) {
      if (const std::optional<Tail> tail = tail_of_lines(graph_, part)) mask_readers(part, *tail, parts);
      graph_.parts.push_back(part);
    }
    return without_dead_parts(std::move(graph_));
  }

 private:
  void mask_readers(Part& part, const Tail& tail, std::vector<Part>& parts) {
    const std::vector<Axis> axes = output_axes(graph_, part);
    for (const size_t position : readers_[part.output]) {
      Part& reader = parts[position];
      const std::optional<Expr> load = load_along_line(reader, part.output, tail.fill);
      if (!load || !reader.reduction || !stays_inside(reader, *load)) continue;
      const Expr guard = less(variable(axes.back().name), stored_end(part, tail.end));
      part.value = simplify(select(guard, tail.before, tail.fill), ranges_of(axes));
      const Expr masked = select(substitute(guard, at_index(load->args())), *load, tail.fill);
      reader.reduction->term = replace(reader.reduction->term, *load, masked);
    }
  }

  // A kernel loads the end before any guard of the term is tested.
  bool stays_inside(const Part& reader, const Expr& load) const {
    const Shape& shape = graph_.tensors[tensor_of(load)].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!Interval{0, shape[axis] - 1}.contains(bounds(load.arg(axis), ranges_of(graph_, reader)))) return false;
    }
    return true;
  }

  // A load of the end, at the part's own axes. Parts with the same mask share its tensor.
  Expr stored_end(const Part& part, const Expr& end) {
    const std::vector<Axis> all = output_axes(graph_, part);
    const std::vector<Axis> axes = used_by(end, all);
    const Extents whole = extents_of(graph_.tensors[part.output]);
    Extents extents;
    for (const Axis& axis : axes) extents.push_back(whole[std::ranges::find(all, axis) - all.begin()]);
    for (const Stored& known : stored_) {
      if (known.end == end && known.extents == extents) return known.load;
    }
    const Tensor ends = add_tensor(graph_, new_tensor(Scalar::i32, extents));
    Part maker = part_over(graph_, ends, axes, {.layers = part.layers, .value = end});
    if (inputs_of(graph_, maker).empty() && sizes_of(graph_, maker).empty()) {
      graph_.tensors[ends.id].data = evaluate(graph_, maker);
    } else {
      graph_.parts.push_back(std::move(maker));
    }
    return stored_.emplace_back(Stored{end, extents, ends(index_of(axes))}).load;
  }

  struct Stored {
    Expr end;
    Extents extents;
    Expr load;
  };

  Graph graph_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<Stored> stored_;
};

}  // namespace

Graph with_mask_ends(Graph graph) { return MaskEnds(transform_subgraphs(std::move(graph), with_mask_ends)).run(); }

}  // namespace weir

#include "weir/graph/patches.h"

#include <algorithm>

#include "weir/ir/function_builder.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Formulas that go into each other can grow exponentially, so the search stops at this depth and this many nodes.
constexpr int kDeepestPatch = 16;
constexpr int64_t kLargestPatch = 500;

// No sum of an index and such an offset wraps.
constexpr Interval kSafeOffsets{-(1 << 30), 1 << 30};

bool holds_exactly(Scalar wide, Scalar narrow) { return wide == narrow || (is_half(narrow) && wide == Scalar::f32); }

bool is_comparison(const Expr& e) {
  return (e.op() == Op::less || e.op() == Op::less_equal) && e.arg(0).type() == Scalar::i32;
}

Expr opposite_of(const Expr& condition) {
  if (!is_comparison(condition)) return apply(Op::logical_not, {condition});
  return apply(condition.op() == Op::less ? Op::less_equal : Op::less, condition.arg(1), condition.arg(0));
}

bool loads_tensor(const Expr& e, TensorId tensor) {
  return std::ranges::any_of(find_all(e, Op::load), [&](const Expr& load) { return tensor_of(load) == tensor; });
}

std::optional<Difference> under(const Expr& condition, std::optional<Difference> difference) {
  for (Patch& patch : difference ? std::span(difference->patches) : std::span<Patch>())
    patch.conditions.insert(patch.conditions.begin(), condition);
  return difference;
}

// Of two sides that each come from their own slice of the older tensor, as keys and values do in one cache.
std::optional<Difference> stacked(const Expr& condition, Difference first, const Difference& second,
                                  const Ranges& ranges) {
  if (!is_comparison(condition)) return std::nullopt;
  const Expr& position = condition.arg(0);
  for (size_t axis = 0; axis < first.source.size(); ++axis) {
    Expr& source = first.source[axis];
    if (source == second.source[axis]) continue;
    if (simplify(select(condition, position - source, position - second.source[axis]), ranges) != Expr(0))
      return std::nullopt;
    source = position;
  }
  first.patches.insert(first.patches.end(), second.patches.begin(), second.patches.end());
  return first;
}

// Whether each live element of a tensor has its source among the live elements of another.
bool stays_live(const Tensor& own, const Index& source, const Tensor& other) {
  const Extents from = extents_of(own);
  const Extents to = extents_of(other);
  const Index index = index_of(axes_for("i", own.shape));
  const Ranges ranges = ranges_of(axes_for("i", own.shape));
  const bool is_whole = element_count(own.shape) == element_count(other.shape) && from.product() == to.product();
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const auto follows = static_cast<size_t>(std::ranges::find(index, source[axis]) - index.begin());
    if (follows < index.size() && from[follows] == to[axis]) continue;
    if (!Interval{0, (is_whole ? to[axis].bound() : to[axis].least()) - 1}.contains(bounds(source[axis], ranges)))
      return false;
  }
  return true;
}

// The positions first, first + 1, ... along one axis, of which some may lie outside it.
struct Span {
  Expr first;
  Extent count;
  bool wraps = false;
};

// If `e` is the axis times `sign` plus an offset that no later axis moves, that offset.
std::optional<Expr> offset_along(const Expr& e, const std::vector<Axis>& axes, size_t axis, int64_t sign) {
  if (stride_in(e, axes[axis].name) != sign) return std::nullopt;
  Expr offset = to_expr(linear(e - variable(axes[axis].name) * sign));
  const auto moves = [&](const Axis& later) { return uses(offset, later.name); };
  if (std::ranges::any_of(std::span(axes).subspan(axis), moves)) return std::nullopt;
  return kSafeOffsets.contains(bounds(offset, ranges_of(axes))) ? std::optional(offset) : std::nullopt;
}

// The comparisons that can be made before the patch's other conditions are.
std::vector<Expr> unguarded_comparisons(const Patch& patch) {
  std::vector<Expr> comparisons;
  for (const Expr& condition : patch.conditions) {
    for (const Expr& part : conjuncts(condition)) {
      if (is_comparison(part) && (!part.reads_data() || &condition == patch.conditions.data()))
        comparisons.push_back(part);
    }
  }
  return comparisons;
}

// The shortest that the patch's conditions show to hold it.
Span span_of(const Patch& patch, const Extents& extents, size_t axis) {
  const std::vector<Axis> axes = axes_for("i", extents.bounds());
  const Extent& extent = extents[axis];
  Span best{0, extent};
  const auto offer = [&](const Expr& first, const Expr& count, bool wraps) {
    if (!is_of_sizes(count)) return;
    const Extent steps = min(max(Extent(count), 0), extent.bound());
    // A prompt may be as long as the cache, but most runs add far fewer rows than it holds.
    const bool starts_later = best.first == Expr(0) && first != Expr(0);
    if (steps.bound() < best.count.bound() + (starts_later ? 1 : 0)) best = {first, steps, wraps};
  };
  std::vector<Expr> firsts{0};
  std::vector<Expr> ends{extent.expr()};
  for (const Expr& comparison : unguarded_comparisons(patch)) {
    const Expr& left = comparison.arg(0);
    const Expr end = comparison.arg(1) + (comparison.op() == Op::less ? 0 : 1);
    if (const auto offset = offset_along(left - end, axes, axis, 1)) ends.push_back(-*offset);
    if (const auto offset = offset_along(left - end, axes, axis, -1)) firsts.push_back(*offset + 1);
    if (left.op() != Op::mod || left.arg(1) != extent.expr()) continue;
    if (const auto offset = offset_along(left.arg(0), axes, axis, 1)) offer(-*offset, end, true);
  }
  for (const Expr& first : firsts) {
    for (const Expr& end : ends) offer(to_expr(linear(first)), to_expr(linear(end - first)), false);
  }
  return best;
}

// Writes the loops of one patch. Each condition is tested as soon as its axes have their values.
class PatchWriter {
 public:
  PatchWriter(FunctionBuilder& f, const Patch& patch, const Extents& extents, const Expr& element,
              const std::function<Expr(const Expr&)>& from_buffers)
      : f_(f),
        patch_(patch),
        extents_(extents),
        axes_(axes_for("i", extents.bounds())),
        element_(element),
        from_buffers_(from_buffers) {}

  void write(size_t axis = 0, size_t tested = 0) const {
    const auto is_ahead = [&](const Axis& later) { return uses(patch_.conditions[tested], later.name); };
    if (tested < patch_.conditions.size() && std::ranges::none_of(std::span(axes_).subspan(axis), is_ahead))
      return f_.when(from_buffers_(patch_.conditions[tested]), [&] { write(axis, tested + 1); });
    if (axis == axes_.size()) return f_.set(element_, from_buffers_(patch_.value));

    const Extent& extent = extents_[axis];
    const std::string& name = axes_[axis].name;
    const Span span = span_of(patch_, extents_, axis);
    const auto inner = [&] { write(axis + 1, tested); };
    if (extent == 1) return inner();
    if (span.count == extent && span.first == Expr(0)) {
      const Loop kind = extent.is_fixed() ? Loop::parallel : Loop::serial;
      return f_.loop(
          name, 0, extent, [&](const Expr&) { inner(); }, kind);
    }
    f_.loop(name + "_step", 0, span.count, [&](const Expr& step) {
      const Expr position = from_buffers_(span.first) + step;
      f_.when(within(f_.let(name, span.wraps ? position % extent : position), 0, extent), inner);
    });
  }

 private:
  FunctionBuilder& f_;
  const Patch& patch_;
  const Extents& extents_;
  std::vector<Axis> axes_;
  const Expr& element_;
  const std::function<Expr(const Expr&)>& from_buffers_;
};

}  // namespace

PatchFinder::PatchFinder(const Graph& graph, TensorId older)
    : graph_(graph), older_(graph.tensors[older]), maps_(graph.tensors.size()) {
  for (const Part& part : graph.parts) {
    if (!part.reduction && !part.routine) maps_[part.output] = &part;
  }
}

std::optional<Expr> PatchFinder::formula_at(const Expr& load, const Ranges& ranges) const {
  const Part* map = maps_[tensor_of(load)];
  if (map == nullptr || map->value.size() > kLargestPatch || load.size() > kLargestPatch) return std::nullopt;
  Bindings index;
  for (const Axis& axis : output_axes(graph_, *map)) index.emplace(axis.name, load.arg(index.size()));
  return simplify(substitute(map->value, index), ranges);
}

// Two ways to move the same elements then give the same expression.
Expr PatchFinder::without_moves(const Expr& e, const Ranges& ranges, int depth) const {
  if (e.op() == Op::cast) {
    const Expr inner = without_moves(e.arg(0), ranges, depth);
    const bool returns = inner.op() == Op::cast && inner.arg(0).type() == e.type() &&
                         holds_exactly(inner.type().scalar, e.type().scalar);
    return returns ? inner.arg(0) : cast(e.type().scalar, inner);
  }
  const Part* map = e.op() == Op::load && depth < kDeepestPatch ? maps_[tensor_of(e)] : nullptr;
  if (map == nullptr) return e;
  const Expr& moved = map->value.op() == Op::cast ? map->value.arg(0) : map->value;
  const bool only_moves = moved.op() == Op::load && std::ranges::none_of(moved.args(), &Expr::reads_data);
  const std::optional<Expr> formula = only_moves ? formula_at(e, ranges) : std::nullopt;
  return formula && formula->size() <= kLargestPatch ? without_moves(*formula, ranges, depth + 1) : e;
}

std::optional<Difference> PatchFinder::descend(const Expr& e, const Ranges& ranges, int depth) const {
  if (depth > kDeepestPatch || !holds_exactly(e.type().scalar, older_.type)) return std::nullopt;
  if (e.op() == Op::load && tensor_of(e) == older_.id) return Difference{e.args()};
  if (e.op() == Op::load || e.op() == Op::cast) {
    const std::optional<Expr> inner = e.op() == Op::cast ? e.arg(0) : formula_at(e, ranges);
    std::optional<Difference> found = inner ? descend(*inner, ranges, depth + 1) : std::nullopt;
    for (Patch& patch : found ? std::span(found->patches) : std::span<Patch>())
      patch.value = cast(e.type().scalar, patch.value);
    return found;
  }
  if (e.op() != Op::select) return std::nullopt;
  const Expr& holds = e.arg(0);
  const Expr fails = opposite_of(holds);
  const std::optional<Difference> first = under(holds, descend(e.arg(1), ranges, depth + 1));
  const std::optional<Difference> second = under(fails, descend(e.arg(2), ranges, depth + 1));
  if (std::optional<Difference> both = first && second ? stacked(holds, *first, *second, ranges) : std::nullopt)
    return both;
  std::optional<Difference> found = first ? first : second;
  if (found) found->patches.insert(found->patches.begin(), first ? Patch{{fails}, e.arg(2)} : Patch{{holds}, e.arg(1)});
  return found;
}

std::optional<Difference> PatchFinder::difference(const Tensor& tensor, const Index& index,
                                                  const Ranges& ranges) const {
  std::optional<Difference> found = descend(tensor(index), ranges, 0);
  if (!found) return found;
  const auto reads_older = [&](const Expr& e) { return loads_tensor(e, older_.id); };
  for (Patch& patch : found->patches) {
    const Expr direct = without_moves(patch.value, ranges);
    if (!reads_older(direct)) patch.value = direct;
    if (reads_older(patch.value) || std::ranges::any_of(patch.conditions, reads_older)) return std::nullopt;
  }
  // Along an open axis, a clamp to the bound moves only the indices of dead elements.
  for (size_t axis = 0; axis < older_.extents.size(); ++axis) {
    Expr& position = found->source[axis];
    const Expr last = older_.shape[axis] - 1;
    if (!older_.extents[axis].is_fixed() && position.op() == Op::min && std::ranges::count(position.args(), last) == 1)
      position = Expr(position.arg(position.arg(0) == last ? 1 : 0));
  }
  return found;
}

std::optional<Index> PatchFinder::source_in(const Part& map, const Tensor& newer) const {
  const Tensor& own = graph_.tensors[map.output];
  if (maps_[own.id] == nullptr || map.value.op() != Op::select) return std::nullopt;
  const Ranges ranges = ranges_of(graph_, map);
  const std::optional<Difference> mine = difference(own, index_of(output_axes(graph_, map)), ranges);
  if (!mine || !stays_live(own, mine->source, newer)) return std::nullopt;
  std::optional<Difference> theirs = difference(newer, mine->source, ranges);
  if (!theirs) return std::nullopt;
  for (Patch& patch : theirs->patches) patch.value = simplify(cast(own.type, patch.value), ranges);
  return theirs->patches == mine->patches ? std::optional(mine->source) : std::nullopt;
}

Extents reach_of(const Patch& patch, const Extents& extents) {
  Extents counts;
  for (size_t axis = 0; axis < extents.size(); ++axis) counts.push_back(span_of(patch, extents, axis).count);
  return counts;
}

Routine update_of(const Graph& graph, const std::vector<Patch>& patches, const Extents& extents, TensorId old,
                  TensorId result) {
  FunctionBuilder f("update");
  std::vector<TensorId> operands{old};
  std::map<TensorId, std::string> buffers;
  const auto take = [&](const Expr& e) {
    for (const Expr& load : find_all(e, Op::load)) {
      const Tensor& tensor = graph.tensors[tensor_of(load)];
      if (buffers.contains(tensor.id)) continue;
      buffers[tensor.id] = f.input(fmt::format("x{}", operands.size()), tensor.type, tensor.shape).buffer;
      operands.push_back(tensor.id);
    }
  };
  for (const Patch& patch : patches) {
    std::ranges::for_each(patch.conditions, take);
    take(patch.value);
  }
  const std::function from_buffers = [&](const Expr& e) {
    return transform(e, [&](const Expr& node) {
      return node.op() == Op::load ? load(node.type(), buffers.at(tensor_of(node)), node.args()) : node;
    });
  };
  const Tensor& cache = graph.tensors[result];
  const std::vector<Axis> axes = axes_for("i", extents.bounds());
  Index index = index_of(axes);
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = extents[axis] == 1 ? Expr(0) : index[axis];
  const Expr element = load(cache.type, f.output("cache", cache.type, cache.shape).buffer, index);
  for (const Patch& patch : patches) PatchWriter(f, patch, extents, element, from_buffers).write();
  return {.kind = std::move(f).finish(), .operands = operands, .results = {result}, .updates = true};
}

}  // namespace weir

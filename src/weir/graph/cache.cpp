#include "weir/graph/cache.h"

#include <algorithm>
#include <set>
#include <utility>

#include "weir/graph/patches.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Nothing unless the elements outside the patches stay where they are.
std::optional<std::vector<Patch>> patches_in_place(const PatchFinder& finder, const Tensor& after) {
  const std::vector<Axis> axes = axes_for("i", after.shape);
  const Ranges ranges = ranges_of(axes);
  Index index = index_of(axes);
  for (Expr& position : index) position = simplify(position, ranges);
  const std::optional<Difference> difference = finder.difference(after, index, ranges);
  return difference && difference->source == index ? std::optional(difference->patches) : std::nullopt;
}

// At the least sizes. A formula is quicker than an update at writing most of a tensor.
bool are_narrow(const std::vector<Patch>& patches, const Shape& shape) {
  int64_t written = 0;
  for (const Patch& patch : patches) written += reach_of(patch, shape).product().least();
  return 2 * written <= element_count(shape);
}

// An attention may take its cache's new length as a dimension of its own. Any other value than the old length plus the
// new rows would drop rows, or clear them. A length that joins give is the old one plus something, and needs no such
// check.
void tie_lengths(Graph& graph, State& state, const Patch& rows) {
  const Extents reach = reach_of(rows, state.left);
  for (size_t axis = 0; axis < reach.size(); ++axis) {
    Extent& left = state.left[axis];
    const Extent& found = state.found[axis];
    if (found.is_fixed() || reach[axis] == left) continue;
    const auto is_in_growth = [&](const Expr& size) { return uses(left - found, size.name()); };
    const Extent grown = found + reach[axis];
    if (std::ranges::none_of(sizes_in(found), is_in_growth) ||
        std::ranges::all_of(sizes_in(left), [&](const Expr& size) { return uses(grown, size.name()); }))
      continue;
    const Expr condition = equal(left, grown);
    if (std::ranges::count(graph.requirements, condition, &Requirement::condition) == 0) {
      graph.requirements.push_back(
          {condition, fmt::format("the cache \"{}\" gains {} rows, so its new length {} must be {}", state.name,
                                  reach[axis], left, grown)});
    }
    left = grown;
  }
}

// The maps that hold the new cache or a slice of it, in any order of axes, by their positions.
std::map<size_t, Index> views_of(const Graph& graph, const PatchFinder& finder, const Tensor& after) {
  std::map<size_t, Index> views;
  for (size_t position = 0; position < graph.parts.size(); ++position) {
    if (const std::optional<Index> source = finder.source_in(graph.parts[position], after)) views[position] = *source;
  }
  return views;
}

// By position: the parts that compute the tensors, and all that those need.
std::vector<bool> parts_before(const Graph& graph, const std::vector<TensorId>& tensors) {
  std::set<TensorId> needed(tensors.begin(), tensors.end());
  std::vector<bool> before(graph.parts.size());
  for (size_t position = before.size(); position-- > 0;) {
    const Part& part = graph.parts[position];
    before[position] = std::ranges::any_of(outputs_of(part), [&](TensorId output) { return needed.contains(output); });
    for (const TensorId input : before[position] ? inputs_of(graph, part) : std::vector<TensorId>())
      needed.insert(input);
  }
  return before;
}

// The update takes the place of the first view, or else follows its operands. A view that it needs itself keeps its
// formula.
void insert_update(Graph& graph, Routine update, std::map<size_t, Index> views, const std::string& name) {
  const std::vector<bool> needed = parts_before(graph, update.operands);
  std::erase_if(views, [&](const auto& view) { return needed[view.first]; });
  const size_t first =
      views.empty() ? std::find(needed.rbegin(), needed.rend(), true).base() - needed.begin() : views.begin()->first;
  const Tensor next = graph.tensors[update.results.front()];
  std::vector<Part> later{
      part_for(std::move(update), views.empty() ? std::vector{"keep " + name} : graph.parts[first].layers)};
  for (const auto& [position, source] : views) {
    Part& map = graph.parts[position];
    map =
        transform(graph, {.output = map.output, .value = cast(map.value.type().scalar, next(source))}, std::identity());
  }
  std::vector<Part> parts = std::exchange(graph.parts, {});
  for (size_t position = 0; position < parts.size(); ++position)
    (position < first || needed[position] ? graph.parts : later).push_back(std::move(parts[position]));
  std::ranges::move(later, std::back_inserter(graph.parts));
}

// Replaces the state's tensors by two of its capacity, from which maps copy the old ones until they are inlined.
void add_update(Graph& graph, State& state, const std::vector<Patch>& patches, const std::map<size_t, Index>& views,
                const Extents& written) {
  const Tensor before = graph.tensors[state.before];
  const Tensor after = graph.tensors[state.after];
  Tensor stored{.type = before.type};
  std::ranges::transform(before.shape, after.shape, std::back_inserter(stored.shape), std::ranges::max);
  const Tensor kept = add_tensor(graph, stored);
  // With these extents, a routine can read it in place of a view.
  if (stored.shape == after.shape) stored.extents = after.extents;
  const Tensor next = add_tensor(graph, stored);

  insert_update(graph, update_of(graph, patches, written, kept.id, next.id), views, state.name);
  if (bytes_of(before) > 0) {
    const Part copy{.output = before.id, .value = kept(index_of(axes_for("i", before.shape)))};
    graph.parts.insert(graph.parts.begin(), transform(graph, copy, std::identity()));
  }
  state.before = kept.id;
  state.after = next.id;
}

}  // namespace

Graph with_kept_state(Graph graph, State state) {
  const Tensor after = graph.tensors[state.after];
  const PatchFinder finder(graph, state.before);
  const std::optional<std::vector<Patch>> patches = patches_in_place(finder, after);
  const bool is_open = !state.found.empty();
  if (patches && (is_open || are_narrow(*patches, after.shape))) {
    Extents written = extents_of(after);
    if (is_open && !patches->empty()) {
      tie_lengths(graph, state, patches->front());
      written = state.left;
    }
    add_update(graph, state, *patches, views_of(graph, finder, after), written);
  } else if (is_open) {
    const std::vector<Axis> axes = axes_for("i", after.shape);
    const Patch all{.value = simplify(after(index_of(axes)), ranges_of(axes))};
    add_update(graph, state, bytes_of(after) > 0 ? std::vector{all} : std::vector<Patch>(), {}, extents_of(after));
  }
  graph.states.push_back(std::move(state));
  return graph;
}

}  // namespace weir

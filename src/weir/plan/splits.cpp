#include "weir/plan/splits.h"

#include <algorithm>

#include "weir/graph/routine.h"
#include "weir/plan/bands.h"
#include "weir/plan/compression.h"
#include "weir/plan/kernel_plan.h"
#include "weir/rewrite/formula.h"

namespace weir {
namespace {

double largest_share(int64_t extent, int64_t width, int64_t tasks) {
  const int64_t tiles = ceil_div(extent, width);
  int64_t most = 0;
  for (int64_t task = 0; task < tasks; ++task) {
    most = std::max(most, std::min(extent, tiles * (task + 1) / tasks * width) - tiles * task / tasks * width);
  }
  return static_cast<double>(most) / static_cast<double>(std::max<int64_t>(extent, 1));
}

// An open axis counts at both of its ends, so that a language model's single tokens are shared as well as its prompts.
double largest_share(const Nest& nest, const Axis& axis, int64_t width, int64_t tasks) {
  const int64_t least = std::max<int64_t>(bounds(nest.end_of(axis), ranges_of(nest)).min, 1);
  return (largest_share(axis.extent, width, tasks) + largest_share(least, width, tasks)) / 2;
}

}  // namespace

std::vector<Division> divisions_of(const Graph& graph, const Slot& slot, int64_t height, int64_t tasks,
                                   const Target& target) {
  const Stage& stage = *slot.stage;
  if (slot.routine) {
    if (!stage.axis.empty() || !has_independent_steps(stage.part)) return {};
    return {{Split::outer, largest_share(std::get<Scan>(stage.part.routine->kind).steps, 1, tasks)}};
  }
  const int64_t rows = rows_in_call(stage, height);
  const auto [nest, tile, fetch] = plan_kernel(graph, stage, rows, 0, slot.copies_weights, target);
  bool has_slices = !nest.outer.empty();
  if (fetch) return {};
  for (size_t peel = 1; peel < peel_sizes(stage.part).size(); ++peel) {
    const KernelPlan other = plan_kernel(graph, stage, rows, peel, slot.copies_weights, target);
    if (other.fetch) return {};
    has_slices = has_slices && !other.nest.outer.empty();
  }

  const auto cost = [&](Bytes bytes) { return static_cast<double>(bytes) * target.overheads.shared_byte; };
  const Tensor& output = graph.tensors[stage.part.output];
  double inputs = 0;
  for (const TensorId input : inputs_of(graph, stage.part)) inputs += cost(bytes_of(graph.tensors[input]));
  const double data = (inputs + cost(bytes_of(output))) / static_cast<double>(tasks);
  const double others = 1 - 1 / static_cast<double>(tasks);
  const double weights = cost(stored_bytes(graph, stage.part)) * others;
  const int64_t pixels = element_count(output.shape) / std::max<int64_t>(nest.lane.extent, 1);
  const int64_t width = nest.reduction ? int64_t{tile.vectors} * tile.channels_per_vector() : kMapBlock;
  std::vector<Division> all{{Split::pixels, largest_share(nest, nest.pixel, tile.pixels, tasks), data + weights},
                            {Split::channels, largest_share(nest, nest.lane, width, tasks),
                             data + inputs * others + static_cast<double>(pixels) * target.overheads.contended_line}};
  if (!has_slices) return all;
  all.push_back({Split::outer, largest_share(nest, nest.outer[0], 1, tasks), data});
  // One token waits for its cache to come from memory. Tasks that divided each short row would both fetch all of it.
  if (std::ranges::any_of(inputs_of(graph, stage.part), [&](TensorId input) { return is_state(graph, input); }))
    all[1].share = std::max(all[1].share, all.back().share);
  return all;
}

bool can_split(const Cascade& cascade, const Slot& slot) {
  return !slot.recomputed && std::ranges::none_of(slot.stage->sources, [&](const Source& source) {
    return recomputed_producer(cascade, source) != nullptr;
  });
}

Division best_division(const Graph& graph, const Slot& slot, int64_t height, double cycles, int64_t tasks,
                       const Target& target) {
  std::vector<Division> all = divisions_of(graph, slot, height, tasks, target);
  all.insert(all.begin(), Division());
  return std::ranges::min(all, {}, [&](const Division& it) { return cycles * it.share + it.traffic; });
}

}  // namespace weir

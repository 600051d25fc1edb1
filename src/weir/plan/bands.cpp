#include "weir/plan/bands.h"

#include <algorithm>
#include <cmath>

#include "weir/graph/routine.h"

namespace weir {
namespace {

// A user's kernel need not be safe to call from two threads, and the IR's may allocate. Nor can a task break a
// loop or refuse the run.
bool needs_the_entry(const Part& part) {
  if (!part.routine) return false;
  const Scan* scan = std::get_if<Scan>(&part.routine->kind);
  return std::holds_alternative<Function>(part.routine->kind) || (scan != nullptr && scan->condition) ||
         std::ranges::any_of(subgraphs_of(*part.routine), [](const Graph* graph) {
           return !graph->requirements.empty() || std::ranges::any_of(graph->parts, needs_the_entry);
         });
}

Interval share_of(int64_t steps, int64_t grain, int64_t task, int64_t tasks, double head_start) {
  const auto border = [&](int64_t k) -> int64_t {
    if (k == 0 || k == tasks) return k == 0 ? 0 : steps;
    const double before = head_start + (1 - head_start) * static_cast<double>(k) / static_cast<double>(tasks);
    return std::min<int64_t>(steps,
                             std::llround(before * static_cast<double>(steps) / static_cast<double>(grain)) * grain);
  };
  return {border(task), border(task + 1) - 1};
}

std::optional<Band> band_of(const Cascade& cascade, int64_t task, double head_start) {
  Band band(cascade.slots.size());
  for (size_t i = band.size(); i-- > 0;) {
    const Slot& slot = cascade.slots[i];
    const Stage& stage = *slot.stage;
    const int64_t grain = rows_in_call(stage, cascade.height);  // No band may divide a call.
    if (slot.own_rows == 0) {
      const Interval share = share_of(stage.steps, grain, task, cascade.tasks, head_start);
      if (!share.contains(band[i])) return std::nullopt;
      band[i] = share;
    } else if (!band[i].empty()) {
      band[i] = {band[i].min / grain * grain, std::min(round_up(band[i].max + 1, grain), stage.steps) - 1};
    }
    for (const Source& source : stage.sources) {
      const std::optional<size_t> producer = producer_of(cascade, source.tensor);
      if (producer) band[*producer] = hull(band[*producer], source.needs.over(band[i]));
    }
  }
  return band;
}

}  // namespace

bool has_independent_steps(const Part& part) {
  const Scan* scan = part.routine ? std::get_if<Scan>(&part.routine->kind) : nullptr;
  return scan != nullptr && scan->carried == 0 && !needs_the_entry(part);
}

bool goes_in_any_order(const Stage& stage) {
  return writes_rows(stage) && inner_loop(stage.part) == nullptr &&
         (!stage.part.routine || has_independent_steps(stage.part));
}

std::optional<Cascade> in_bands(const Graph& graph, const Liveness& liveness, Cascade cascade, size_t begin,
                                int64_t tasks, double head_start) {
  // Bands are fixed, so those of an open axis would leave all the work of a small run to the first task.
  if (!std::ranges::all_of(cascade.slots,
                           [](const Slot& slot) { return goes_in_any_order(*slot.stage) && !slot.stage->live; }))
    return std::nullopt;
  for (Slot& slot : cascade.slots) {
    const TensorId output = slot.stage->part.output;
    const bool leaves = liveness.outlives(output, begin + cascade.slots.size()) ||
                        rows_of(graph.tensors[output]).planes > 1 || outputs_of(slot.stage->part).size() > 1;
    if (!leaves) slot.own_rows = ring_rows(graph, cascade, output);
  }
  cascade.tasks = tasks;
  for (int64_t task = 0; task < tasks; ++task) {
    const std::optional<Band> band = band_of(cascade, task, head_start);
    if (!band) return std::nullopt;
    cascade.bands.push_back(*band);
  }
  return cascade;
}

}  // namespace weir

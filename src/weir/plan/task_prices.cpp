#include "weir/plan/task_prices.h"

#include "weir/plan/bands.h"
#include "weir/plan/compression.h"
#include "weir/plan/reads.h"

namespace weir {

Threading for_subgraphs(Threading threading) {
  threading.start_cycles = threading.late_cycles = 0;
  return threading;
}

bool stays_with_caller(const Graph& graph, const Slot& slot, Io io, const Threading& threading) {
  return input_read_by(graph, slot.stage->part, io) || (threading.by_turns && slot.routine);
}

PricedCascade with_tasks(PricedCascade way, int64_t tasks) {
  way.cascade.tasks = tasks;
  way.price.bytes += (tasks - 1) * (way.price.scratch + (way.cascade.bands.empty() ? 0 : way.price.rolling));
  return way;
}

double cycles_of_slot(const PricedCascade& way, size_t slot) {
  double kernels = 1;
  for (const Usage& usage : way.usage) kernels += usage.cycles;
  return way.price.cycles * way.usage[slot].cycles / kernels;
}

double gain_of(const Division& division, const PricedCascade& way, size_t slot, int64_t forks,
               const Threading& threading) {
  const auto times = static_cast<double>(forks * times_run(way.cascade.slots[slot].stage->part));
  return cycles_of_slot(way, slot) * (1 - division.share) - division.traffic - times * threading.fork_cycles;
}

std::optional<PricedCascade> banded(const SearchSpace& space, const Threading& threading, PricedCascade way,
                                    size_t begin, int64_t tasks) {
  const Graph& graph = space.graph;
  const double late = begin == 0 ? std::min(threading.late_cycles, way.price.cycles / 4) : 0;
  std::optional<Cascade> cascade =
      in_bands(graph, space.liveness, way.cascade, begin, tasks, late / (way.price.cycles + 1));
  if (!cascade) return std::nullopt;
  std::vector<double> cycles(tasks);
  cycles[0] = -late;
  Bytes shared = 0;
  for (size_t i = 0; i < cascade->slots.size(); ++i) {
    const Slot& slot = cascade->slots[i];
    const Stage& stage = *slot.stage;
    const double step_cycles = cycles_of_slot(way, i) / static_cast<double>(stage.steps);
    int64_t halo = -stage.steps;
    for (int64_t task = 0; task < tasks; ++task) {
      cycles[task] += step_cycles * static_cast<double>(cascade->bands[task][i].size());
      halo += cascade->bands[task][i].size();
    }
    const Tensor& output = graph.tensors[stage.part.output];
    way.price.recomputed_macs += macs_of(graph, stage.part) / stage.steps * std::max<int64_t>(halo, 0);
    shared += (tasks - 1) * stored_bytes(graph, stage.part) + (slot.own_rows > 0 ? 0 : bytes_of(output));
  }
  way.cascade = std::move(*cascade);
  way.price.cycles = std::ranges::max(cycles) +
                     static_cast<double>(times_run(graph.parts[begin])) * threading.fork_cycles +
                     static_cast<double>(shared) * space.target.overheads.shared_byte / static_cast<double>(tasks);
  return with_tasks(std::move(way), tasks);
}

}  // namespace weir

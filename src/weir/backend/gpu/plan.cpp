#include "weir/backend/gpu/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "weir/graph/routine.h"
#include "weir/placement/placement.h"
#include "weir/support/error.h"
#include "weir/support/limits.h"

namespace weir::gpu {
namespace {

constexpr size_t kLongestCascade = 32;
constexpr double kDearestCascade = 8;  // times the cycles of its parts on their own; past that, no longer one is tried
constexpr size_t kMostPartialPlans = 16;
constexpr Bytes kLine = 128;  // A tensor of many lines starts at one.

// Each tensor is a pointer among a kernel's parameters, for which CUDA has at most 32,764 bytes.
constexpr size_t kMostTensorsRead = 4000;

void require_launchable(const Graph& graph, const Part& part) {
  const size_t count = part.routine ? 0 : inputs_of(graph, part).size();
  if (count <= kMostTensorsRead) return;
  fail("node \"{}\": it reads {} tensors, and on a GPU the limit is {}", part.layers.empty() ? "" : part.layers.back(),
       count, kMostTensorsRead);
}

// Keeps, of the smaller first, those that are faster than all before them.
template <typename Candidate>
void keep_front(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, [](const Candidate& it) { return std::pair(it.workspace, it.cycles); });
  std::vector<Candidate> front;
  for (Candidate& candidate : candidates) {
    if (front.empty() || candidate.cycles < front.back().cycles) front.push_back(std::move(candidate));
  }
  candidates = std::move(front);
}

// Once a cascade is dearer than its parts on their own, a longer one can only save memory, and its tile matters less.
Scope scope_after(double slowdown) {
  return slowdown <= 1 ? Scope::everywhere : slowdown <= 2 ? Scope::near_start : Scope::start;
}

class Search {
 public:
  Search(Graph graph, const Gpu& gpu, bool cascades)
      : source_(std::make_shared<AnalyzedGraph>(AnalyzedGraph{std::move(graph)})),
        graph_(source_->graph),
        gpu_(gpu),
        cascades_(cascades),
        pricer_(graph_, gpu) {
    const std::vector<std::vector<size_t>> readers = readers_of(graph_);
    const std::map<TensorId, Rescaling> rescalings = rescalings_of(graph_);
    const auto end = std::ssize(graph_.parts);
    live_before_.resize(end + 2);
    for (int64_t position = 0; position < end; ++position) {
      const Part& part = graph_.parts[position];
      require_launchable(graph_, part);
      analyses_.push_back(part.routine ? nullptr
                                       : &source_->analyses.emplace_back(analyze(graph_, part, rescalings, gpu)));
      for (const TensorId tensor : outputs_of(part)) {
        if (std::ranges::count(graph_.outputs, tensor, &Boundary::tensor) > 0) continue;
        const int64_t last = readers[tensor].empty() ? position : static_cast<int64_t>(readers[tensor].back());
        const Lifetime life = lives_[tensor] = {position, is_output(graph_, tensor) ? end : last};
        live_before_[life.first + 1] += bytes_of(graph_.tensors[tensor]);
        live_before_[life.last + 1] -= bytes_of(graph_.tensors[tensor]);
      }
    }
    std::partial_sum(live_before_.begin(), live_before_.end(), live_before_.begin());
  }

  std::vector<LaunchPlan> run() && {
    fronts_.push_back({{}});
    for (size_t last = 0; last < graph_.parts.size(); ++last) {
      fronts_.emplace_back();
      if (analyses_[last] != nullptr) {
        add_cascades_to(last);
      } else {
        extend(last, last, routine_step(graph_.parts[last]));
      }
      std::vector<Partial>& front = fronts_.back();
      keep_front(front);
      while (front.size() > kMostPartialPlans) front.erase(front.begin() + kMostPartialPlans / 2);
    }
    std::vector<LaunchPlan> plans;
    for (const Partial& partial : fronts_.back()) plans.push_back(placed(partial));
    return plans;
  }

 private:
  // The parts up to some position, as their last step and a plan for those before it.
  struct Partial {
    Bytes workspace = 0;
    double cycles = 0;
    std::shared_ptr<const PlanStep> step;
    size_t first = 0;
    size_t before = 0;  // in the front at `first`
  };

  void add_cascades_to(size_t last) {
    std::optional<Tiling> tiling;
    Scope scope = Scope::everywhere;
    double apart = 0;
    for (size_t first = last;; --first) {
      TiledLaunch best =
          best_tile(graph_, std::span(analyses_).subspan(first, last + 1 - first), tiling, scope, pricer_, gpu_);
      if (first == last) alone_.resize(last + 1, best.price.cycles);
      apart += alone_[first];
      scope = maximum_of(*analyses_[first]) ? Scope::everywhere : scope_after(best.price.cycles / apart);
      // A part on its own always runs: what does not fit goes to global memory.
      if (first == last || (best.price.excess == 0 && best.price.cycles <= kDearestCascade * apart)) {
        tiling = best.launch.tiling;
        const double cycles = best.price.cycles;
        extend(first, last, {.last = &graph_.parts[last], .launch = std::move(best), .cycles = cycles});
      } else if (maximum_of(*analyses_[first]).value_or(graph_.parts[first].output) == graph_.parts[first].output) {
        return;  // Only exponentials are worse off for being without the parts before them: their maximum.
      }
      if (!cascades_ || first == 0 || last + 1 - first == kLongestCascade || analyses_[first - 1] == nullptr) return;
      const auto life = lives_.find(graph_.parts[first - 1].output);
      if (life == lives_.end() || life->second.last > static_cast<int64_t>(last)) return;
    }
  }

  // A subgraph takes its fastest plan.
  PlanStep routine_step(const Part& part) const {
    PlanStep step{.last = &part};
    const auto* scan = std::get_if<Scan>(&part.routine->kind);
    for (const Graph* subgraph : subgraphs_of(*part.routine)) {
      const LaunchPlan& plan = step.subgraphs.emplace_back(plans_for({*subgraph}, gpu_, cascades_).back());
      step.scratch =
          std::max(step.scratch, checked_add(scratch_layout(*part.routine, *subgraph, gpu_).back(), plan.workspace));
      step.cycles += plan.cycles * static_cast<double>(scan != nullptr ? scan->steps : 1);
    }
    step.cycles += gpu_.launch_cycles;
    return step;
  }

  void extend(size_t first, size_t last, PlanStep step) {
    Bytes live = checked_add(step.scratch, live_before_[first]);
    for (const TensorId tensor : outputs_of(graph_.parts[last]))
      live = checked_add(live, lives_.contains(tensor) ? bytes_of(graph_.tensors[tensor]) : 0);
    const auto shared = std::make_shared<const PlanStep>(std::move(step));
    for (size_t i = 0; i < fronts_[first].size(); ++i) {
      const Partial& before = fronts_[first][i];
      fronts_.back().push_back({std::max(before.workspace, live), before.cycles + shared->cycles, shared, first, i});
    }
  }

  LaunchPlan placed(const Partial& whole) const {
    LaunchPlan plan{.source = source_, .cycles = whole.cycles};
    std::vector<int64_t> step_of(graph_.parts.size() + 1);  // counted from the end
    size_t end = graph_.parts.size();
    for (const Partial* partial = &whole; partial->step; partial = &fronts_[partial->first][partial->before]) {
      plan.steps.push_back(partial->step);
      for (; end > partial->first; --end) step_of[end - 1] = std::ssize(plan.steps);
    }
    std::ranges::reverse(plan.steps);

    std::vector<BlockGroup> groups;
    const auto add = [&](Bytes bytes, Lifetime life) {
      const auto time = [&](int64_t position) { return std::ssize(plan.steps) - step_of[position]; };
      groups.push_back(
          {{{bytes, {time(life.first), time(life.last)}}}, bytes >= kLine * kLine ? kLine : gpu_.vector_bytes});
    };
    for (const auto& step : plan.steps) {
      const int64_t position = step->last - graph_.parts.data();
      add(step->scratch, {position, position});
      for (const TensorId tensor : outputs_of(*step->last)) {
        if (lives_.contains(tensor)) add(bytes_of(graph_.tensors[tensor]), lives_.at(tensor));
      }
    }
    const Placement placement = place(groups);
    plan.workspace = placement.size;
    auto offset = placement.offsets.begin();
    for (const auto& step : plan.steps) {
      plan.scratch_offsets.push_back(*offset++);
      for (const TensorId tensor : outputs_of(*step->last)) {
        if (lives_.contains(tensor)) plan.offsets[tensor] = *offset++;
      }
    }
    return plan;
  }

  std::shared_ptr<AnalyzedGraph> source_;
  const Graph& graph_;
  const Gpu& gpu_;
  bool cascades_;
  Pricer pricer_;
  std::vector<const PartAnalysis*> analyses_;  // by position; none for a routine
  std::map<TensorId, Lifetime> lives_;         // in positions, of all that parts compute but the caller's outputs
  std::vector<Bytes> live_before_;  // by position: of those that earlier parts computed, and it or later ones need
  std::vector<double> alone_;       // the cycles of each part as a launch of its own
  std::vector<std::vector<Partial>> fronts_;  // by the number of parts done
};

}  // namespace

std::vector<Bytes> scratch_layout(const Routine& routine, const Graph& subgraph, const Gpu& gpu) {
  const auto* scan = std::get_if<Scan>(&routine.kind);
  std::vector<Bytes> offsets{0};
  for (size_t k = 0; k < (scan != nullptr ? scan->carried : subgraph.outputs.size()); ++k) {
    const Bytes each = round_up(bytes_of(subgraph.outputs[k].port), gpu.vector_bytes);
    offsets.push_back(checked_add(offsets.back(), scan != nullptr ? 2 * each : each));
  }
  return offsets;
}

std::vector<LaunchPlan> plans_for(std::vector<Graph> graphs, const Gpu& gpu, bool cascades) {
  std::vector<LaunchPlan> plans;
  for (Graph& graph : graphs)
    std::ranges::move(Search(std::move(graph), gpu, cascades).run(), std::back_inserter(plans));
  keep_front(plans);
  while (plans.size() > 1 && plans.back().workspace > INT32_MAX) plans.pop_back();
  return plans;
}

void require_indexable(const LaunchPlan& plan) {
  if (plan.workspace <= INT32_MAX) return;
  for (const auto& step : plan.steps) {
    const std::string layer = step->last->layers.empty() ? "" : step->last->layers.back();
    const Tensor& stored = plan.source->graph.tensors[step->last->output];
    at_place(fmt::format("node \"{}\"", layer), [&] { require_tensor_size(stored.shape, size_of(stored.type)); });
  }
  fail("a workspace of {} is more than an index can reach", size_text(plan.workspace));
}

LaunchPlan retiled(LaunchPlan plan, size_t step, const Tiling& tiling, const Gpu& gpu) {
  const Graph& graph = plan.source->graph;
  PlanStep changed = *plan.steps[step];
  TiledLaunch& tiled = changed.launch.value();
  std::vector<const PartAnalysis*> cascade;
  for (const Piece& piece : tiled.launch.pieces) {
    if (piece.analysis != nullptr) cascade.push_back(piece.analysis);
  }
  tiled.launch = launch_for(graph, cascade, tiling, gpu);
  tiled.price = Pricer(graph, gpu).price(tiled.launch);
  plan.cycles += tiled.price.cycles - changed.cycles;
  changed.cycles = tiled.price.cycles;
  plan.steps[step] = std::make_shared<const PlanStep>(std::move(changed));
  return plan;
}

int64_t recomputed_macs(const LaunchPlan& plan) {
  int64_t macs = 0;
  for (const auto& step : plan.steps) {
    if (step->launch) macs += recomputed_macs(plan.source->graph, step->launch->launch);
    const auto* scan = step->last->routine ? std::get_if<Scan>(&step->last->routine->kind) : nullptr;
    for (const LaunchPlan& subgraph : step->subgraphs)
      macs += recomputed_macs(subgraph) * (scan != nullptr ? scan->steps : 1);
  }
  return macs;
}

}  // namespace weir::gpu

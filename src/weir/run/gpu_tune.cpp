#include "weir/run/gpu_tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "weir/driver/gpu_tuning.h"
#include "weir/driver/model.h"
#include "weir/driver/plans.h"
#include "weir/plan/launches.h"
#include "weir/run/execute.h"
#include "weir/support/mapped_files.h"
#include "weir/support/table.h"

namespace weir {
namespace {

constexpr double kDearestRival = 1.5;  // times the estimate for the planner's choice
constexpr double kLeastGain = 0.01;    // Less is taken for noise.

// Fastest first.
std::vector<const Plan*> rivals_of(const Plan& chosen, Front& front, const Options& options) {
  std::vector<const Plan*> rivals = front.all();
  std::erase_if(rivals, [&](const Plan* plan) {
    return plan == &chosen || plan->cycles > kDearestRival * chosen.cycles || !is_within_budget(*plan, front, options);
  });
  std::ranges::reverse(rivals);
  return rivals;
}

struct TilingChange {
  size_t step = 0;
  gpu::Tiling tiling;
  double promise = 0;
};

std::vector<TilingChange> changes_to(const Draft& plan) {
  std::vector<TilingChange> changes;
  for (size_t step = 0; step < plan.cascades.size(); ++step) {
    const gpu::Fusion* launch = launch_of(plan.cascades[step]);
    for (size_t rank = 0; launch != nullptr && rank < launch->runners_up.size(); ++rank)
      changes.push_back({step, launch->runners_up[rank], launch->price.cycles / static_cast<double>(rank + 1)});
  }
  std::ranges::stable_sort(changes, std::greater(), &TilingChange::promise);
  return changes;
}

std::string change_text(const TilingChange& change) {
  const gpu::Tiling& tiling = change.tiling;
  return fmt::format("cascade {}: tile {}{}{}", change.step + 1, shape_text(tiling.tile),
                     tiling.chunk > 0 ? fmt::format(", chunks of {}", tiling.chunk) : "",
                     tiling.stages > 1 ? fmt::format(", {} stages", tiling.stages) : "");
}

// Each candidate is compiled from a tuning file's text, so what is timed is what `compile` will make of the one that is
// kept.
class Contest {
 public:
  Contest(const std::filesystem::path& model, Options options) : model_(model), options_(std::move(options)) {
    options_.import.notice = [](const std::string& /*notice*/) {};
  }

  void enter(Draft plan, const std::string& label) {
    options_.candidate = tuning_text(plan, options_.target, 0);
    const Artifacts artifacts = compile(model_, options_);
    const DimValues dims(artifacts.interface.dims, artifacts.interface.requirements, options_.at,
                         unchosen_for(artifacts.interface.states, Unchosen::highest));
    const Timing timing = std::get<Timing>(measure(artifacts, options_.target, dims, options_.progress));
    const bool gains = entered() == 0 || timing.seconds < (1 - kLeastGain) * seconds_;
    rows_.push_back({label, std::to_string(std::llround(plan.cycles)), fmt::format("{:.1f}", 1e6 * timing.seconds),
                     gains ? "kept" : ""});
    if (!gains) return;
    best_ = std::move(plan);
    seconds_ = timing.seconds;
  }

  int64_t entered() const { return std::ssize(rows_) - 1; }
  const Draft& best() const { return best_; }
  Tuned result() const { return {tuning_text(best_, options_.target, seconds_), table("<>><", rows_)}; }

 private:
  const std::filesystem::path& model_;
  Options options_;
  Draft best_;
  double seconds_ = 0;
  std::vector<std::vector<std::string>> rows_{{"candidate", "estimated cycles", "microseconds", ""}};
};

Graph graph_to_tune(const Array& file, const Options& options) {
  if (!options.target.gpu)
    fail("only a GPU's plans are tuned, and the target is {}; see --target", options.target.name);
  Model loaded = load_model(file, options);
  if (!std::holds_alternative<Graph>(loaded)) fail("IR text states its own tiles, so there is nothing to tune");
  return std::get<Graph>(std::move(loaded));
}

}  // namespace

Tuned tune(const std::filesystem::path& model, const Options& options, int64_t candidates) {
  const Array file = map_file(model);
  const Graph graph = in_file(model, [&] { return graph_to_tune(file, for_model_at(model, options)); });
  Front front = in_file(model, [&] { return plans_for(graph, options); });
  const Plan* chosen = in_file(model, [&] { return &choose_plan(graph, front, options); });

  Contest contest(model, options);
  contest.enter(*chosen, "the planner's choice");
  for (const Plan* rival : rivals_of(*chosen, front, options)) {
    if (2 * contest.entered() >= candidates) break;
    contest.enter(*rival, fmt::format("{} cascades, in {}", rival->cascades.size(), size_text(rival->ram)));
  }
  for (const TilingChange& change : changes_to(contest.best())) {
    if (contest.entered() >= candidates) break;
    contest.enter(retiled(contest.best(), change.step, change.tiling, gpu_of(options.target)), change_text(change));
  }
  return contest.result();
}

}  // namespace weir

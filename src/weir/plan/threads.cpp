#include "weir/plan/threads.h"

#include <algorithm>
#include <set>
#include <utility>

#include "weir/plan/bands.h"
#include "weir/plan/pareto.h"
#include "weir/plan/reads.h"
#include "weir/plan/routine_plan.h"

namespace weir {
namespace {

// Integers come out the same from any kernel.
bool is_exact(const Part& part) {
  bool exact = !part.routine;
  const auto see = [&](const Expr& e) { exact = exact && !is_float(e.type().scalar); };
  visit(part.value, see);
  if (part.reduction) visit(part.reduction->term, see);
  return exact;
}

// If its rows are open, their fewest may come as often as makes up their most, as a language model's single tokens do
// beside its prompts. Each of those runs has a fork, so the two cases count half each.
int64_t with_short_runs(const Tensor& output, int64_t forks) {
  if (!output.row_axis) return forks;
  const Extent rows = extents_of(output)[*output.row_axis];
  return std::max(forks, (forks + rows.bound() / std::max<int64_t>(rows.least(), 1)) / 2);
}

// A part, as the plan for one thread has it.
struct Origin {
  const Cascade* cascade = nullptr;
  size_t begin = 0;             // the position of that cascade's first part in the graph
  std::optional<Slot> by_rows;  // what it is in a band, if it can be in one
  bool exact = false;

  size_t end() const { return begin + cascade->slots.size(); }

  // Whether its results at this height are those of the plan.
  bool suits(int64_t height) const {
    return exact ||
           (by_rows && rows_in_call(*by_rows->stage, height) == rows_in_call(*by_rows->stage, cascade->height));
  }
};

class TaskSearch {
 public:
  TaskSearch(const Plan& plan, const Threading& threading, const Target& target)
      : plan_(plan.rolled),
        io_(plan.io),
        graph_(plan_.graph()),
        threading_(threading),
        target_(target),
        liveness_(graph_, plan.io),
        costs_(graph_, liveness_, target),
        fronts_(plan_.form, target.fronts) {}

  std::vector<Draft> drafts() {
    Draft alone{plan_.form, plan_.cascades};
    for (const PricedCascade& whole : plan_.cascades) alone.cycles += whole.price.cycles;
    if (alone.cycles <= std::max(threading_.start_cycles, threading_.fork_cycles)) return {alone};

    for (const PricedCascade& whole : plan_.cascades) {
      const size_t begin = origins_.size();
      for (const Slot& slot : whole.cascade.slots)
        origins_.push_back({&whole.cascade, begin, by_rows(slot), is_exact(slot.stage->part)});
    }
    for (size_t begin = 0; begin < origins_.size(); ++begin) {
      offer_splits(begin);
      if (!threading_.by_turns) offer_bands(begin);
    }
    std::vector<Draft> all = fronts_.drafts(1);
    for (Draft& draft : all) draft.cycles += threading_.start_cycles;
    std::erase_if(all, [&](const Draft& draft) { return draft.cycles >= alone.cycles; });
    all.push_back(std::move(alone));
    return all;
  }

 private:
  bool is_read(const Part& part) const { return input_read_by(graph_, part, io_).has_value(); }

  std::optional<Slot> by_rows(Slot slot) const {
    const Part part = slot.stage->part;
    if (threading_.regroups && slot.stage->axis.empty() && is_exact(part)) {
      if (const std::optional<Stage> striped = striped_stage(graph_, part))
        slot.stage = std::make_shared<const Stage>(*striped);
    }
    slot.recomputed = false;
    return !is_read(part) && goes_in_any_order(*slot.stage) ? std::optional(slot) : std::nullopt;
  }

  // No new cut may make a streamed input wait whole.
  bool is_worth_pricing(size_t begin, size_t end) const {
    const Origin& last = origins_[end - 1];
    for (size_t part = last.begin; part < end && end < last.end(); ++part) {
      if (is_read(graph_.parts[part]) && liveness_.outlives(graph_.parts[part].output, end)) return false;
    }
    return end - begin <= kLongestSharedRun || begin == last.begin || end == last.end();
  }

  // The most first, and then half as many, for work that is too small for all.
  std::vector<int64_t> task_counts() const {
    std::vector<int64_t> counts;
    for (int64_t tasks = threading_.threads; tasks > 1; tasks = ceil_div(tasks, 2)) counts.push_back(tasks);
    return counts;
  }

  void offer(size_t begin, const std::optional<PricedCascade>& way) {
    if (way) fronts_.offer(begin, std::make_shared<const PricedCascade>(*way));
  }

  // Pieces of one cascade of the plan, as they were and with their kernels split.
  void offer_splits(size_t begin) {
    const Origin& origin = origins_[begin];
    for (size_t end = begin + 1; end <= origin.end(); ++end) {
      const std::optional<Cascade> piece =
          is_worth_pricing(begin, end) ? piece_of(*origin.cascade, begin - origin.begin, end - begin) : std::nullopt;
      if (!piece) continue;
      const PricedCascade alone = priced(*piece, begin);
      offer(begin, alone);
      if (end == begin + 1 && piece->slots[0].routine) offer(begin, with_subgraphs_shared(*piece, begin));
      for (const int64_t tasks : task_counts()) {
        offer(begin, split(alone, tasks));
        if (end == begin + 1 && !threading_.by_turns) offer(begin, split_throughout(*piece, begin, tasks));
      }
    }
  }

  std::optional<Cascade> piece_of(const Cascade& whole, size_t first, size_t count) const {
    if (count == whole.slots.size()) return whole;
    const auto slots = std::span(whole.slots).subspan(first, count);
    Cascade piece{{slots.begin(), slots.end()}, whole.height, whole.scattered};
    for (Slot& slot : piece.slots) slot.recomputed = false;
    if (!set_periods(piece) || !set_lags(piece) || !has_sound_inner_loops(graph_, piece)) return std::nullopt;
    return piece;
  }

  // These may also join neighbouring cascades of the plan, since rings that no other core sees are cheap.
  void offer_bands(size_t begin) {
    Cascade piece;
    std::set<int64_t> heights{1};
    const size_t reach = threading_.regroups ? std::min(origins_.size(), begin + kLongestSharedRun) : 0;
    const size_t limit = std::max(reach, origins_[begin].end());
    for (size_t end = begin + 1; end <= limit; ++end) {
      const Origin& last = origins_[end - 1];
      if (!last.by_rows || !can_join(piece, *last.by_rows->stage)) return;
      piece.slots.push_back(*last.by_rows);
      heights.insert(last.cascade->height);
      if (!is_worth_pricing(begin, end) || !set_periods(piece)) continue;
      for (const int64_t height : heights) {
        const auto suits = [&](const Origin& origin) { return origin.suits(height); };
        if (!std::ranges::all_of(std::span(origins_).subspan(begin, end - begin), suits)) continue;
        piece.height = height;
        if (!set_lags(piece)) continue;
        const PricedCascade alone = priced(piece, begin);
        for (const int64_t tasks : task_counts())
          offer(begin, banded({graph_, liveness_, target_}, threading_, alone, begin, tasks));
      }
    }
  }

  PricedCascade priced(const Cascade& cascade, size_t begin) {
    return {cascade, costs_.price(cascade, begin), costs_.usage(cascade)};
  }

  PricedCascade with_subgraphs_shared(Cascade piece, size_t begin) {
    Slot& slot = piece.slots[0];
    std::vector<Plan> plans;
    for (const Plan& plan : slot.routine->subgraphs)
      plans.push_back(shared_among_threads(plan, for_subgraphs(threading_), for_subgraphs(target_)).balanced());
    if (!plans.empty())
      slot.routine =
          std::make_shared<const RoutinePlan>(routine_plan_of(*slot.stage->part.routine, std::move(plans), target_));
    return priced(piece, begin);
  }

  // Splits the slot if that gains more than so many forks cost, and returns the gain.
  double split_slot(PricedCascade& way, size_t i, int64_t tasks, int64_t forks) {
    Slot& slot = way.cascade.slots[i];
    const double cycles = cycles_of_slot(way, i);
    forks = with_short_runs(graph_.tensors[slot.stage->part.output], forks);
    if (cycles <= static_cast<double>(forks) * threading_.fork_cycles ||
        stays_with_caller(graph_, slot, io_, threading_))
      return 0;
    const auto [known, fresh] = divisions_.try_emplace({slot.stage.get(), way.cascade.height, tasks});
    if (fresh) known->second = best_division(graph_, slot, way.cascade.height, cycles, tasks, target_);
    const double gain = gain_of(known->second, way, i, forks, threading_);
    if (gain > 0) slot.split = known->second.split;
    return std::max(gain, 0.0);
  }

  std::optional<PricedCascade> split(PricedCascade way, int64_t tasks) {
    const std::vector<Slot>& slots = way.cascade.slots;
    double gain = 0;
    for (size_t i = 0; i < slots.size(); ++i) {
      if (can_split(way.cascade, slots[i])) gain += split_slot(way, i, tasks, stripes_of(way.cascade, slots[i]));
    }
    if (gain == 0) return std::nullopt;
    way.price.cycles -= gain;
    return with_tasks(std::move(way), tasks);
  }

  // The tasks of a lone stage need not meet after each turn: each has all of its steps for a band.
  std::optional<PricedCascade> split_throughout(Cascade lone, size_t begin, int64_t tasks) {
    if (ticks_of(lone) == 1 || inner_loop(lone.slots[0].stage->part) != nullptr) return std::nullopt;
    lone.scattered = false;
    PricedCascade way = priced(lone, begin);
    const double gain = split_slot(way, 0, tasks, 1);
    if (gain == 0) return std::nullopt;
    way.cascade.bands.assign(tasks, Band{Interval{0, way.cascade.slots[0].stage->steps - 1}});
    way.price.cycles -= gain;
    return with_tasks(std::move(way), tasks);
  }

  const Draft& plan_;
  Io io_;
  const Graph& graph_;
  const Threading& threading_;
  const Target& target_;
  Liveness liveness_;
  CostModel costs_;
  Fronts fronts_;
  std::vector<Origin> origins_;                                               // by part
  std::map<std::tuple<const Stage*, int64_t, int64_t>, Division> divisions_;  // by height and tasks too
};

}  // namespace

Front shared_among_threads(const Plan& plan, const Threading& threading, const Target& target) {
  return {TaskSearch(plan, threading, target).drafts(), target, plan.io};
}

}  // namespace weir

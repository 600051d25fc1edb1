#include "weir/plan/search.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "weir/plan/pareto.h"
#include "weir/plan/reads.h"
#include "weir/plan/routine_plan.h"
#include "weir/plan/weight_banks.h"

namespace weir {
namespace {

// Each scattered row is an entry in a table and a block to place.
constexpr int64_t kMostScatteredRows = 4096;
static_assert(kMostScatteredRows <= kMostRounds, "each scattered row needs a lifetime of its own");

// A stage's calls would cost more than its work if it had this many stripes, each smaller than this.
constexpr int64_t kManyStripes = 1024;
constexpr Bytes kTinyStripe = 256;

// The heights that are tried: this many, each twice the one before.
constexpr int kHeights = 4;

// A sliding call has a pointer on the stack for each row of its windows.
constexpr int64_t kMostSlidingRows = 512;

// Pricing a run simulates each row that it can scatter, and a row is in about n * n / 2 runs of up to n stages. The
// search keeps the model's rows times n * n near this number. A stage counts as at least kLeastRows, for the rest of
// its pricing.
constexpr double kEffort = 3e6;
constexpr int64_t kLeastRows = 96;

// Pricing a run takes time with the square of its stages.
constexpr size_t kLongestCascade = 512;

// Placing scattered rows takes time, so their plans are kept this far apart.
constexpr double kScatteredSpacing = 1.04;

class Search {
 public:
  Search(const Graph& graph, const Target& target, Io io)
      : graph_(graph), target_(target), liveness_(graph, io), costs_(graph, liveness_, target) {
    double rows = 1;
    for (const Part& part : graph.parts) {
      const std::optional<Stage> striped =
          input_read_by(graph, part, io) ? striped_read(graph, part) : striped_stage(graph, part);
      striped_.push_back(striped ? std::make_shared<const Stage>(*striped) : nullptr);
      if (!striped) continue;
      rows += static_cast<double>(std::max(striped->steps > kMostScatteredRows ? 0 : striped->steps, kLeastRows));
    }
    fine_length_ = std::max<size_t>(2, static_cast<size_t>(std::sqrt(kEffort / rows)));
  }

  // A window's kernel needs its padding rows, so it goes by rows even alone. Other parts run in one call.
  PricedCascade alone(size_t part, std::shared_ptr<const RoutinePlan> routine) {
    const std::shared_ptr<const Stage>& striped = striped_[part];
    const bool padded = striped && std::ranges::any_of(striped->sources,
                                                       [](const Source& source) { return source.padding.has_value(); });
    const bool by_rows = padded || (striped && writes_rows(*striped) && striped->part.reduction && !striped->pointwise);
    const Slot slot{.stage = by_rows ? striped : std::make_shared<const Stage>(whole_stage(graph_, graph_.parts[part])),
                    .routine = std::move(routine)};
    const int64_t steps = slot.stage->steps;
    const Cascade cascade{{slot}, slot.stage->slides ? std::min<int64_t>(steps, 1 << (kHeights - 1)) : steps};
    return {cascade, costs_.price(cascade, part)};
  }

  // Fastest first. A formula has one way, and a routine one for each of its plans.
  std::vector<Choice> ways_alone(size_t part, bool cascade) {
    const std::shared_ptr<const Routine>& routine = graph_.parts[part].routine;
    if (!routine) return {std::make_shared<const PricedCascade>(alone(part, nullptr))};
    std::vector<Choice> ways;
    for (const auto& plan : plan_routine(*routine, target_, cascade)) {
      ways.push_back(std::make_shared<const PricedCascade>(alone(part, plan)));
    }
    return ways;
  }

  std::vector<Draft> run(Bytes ceiling) {
    std::vector<std::vector<Choice>> singles;
    Bytes baseline = 0;
    for (size_t part = 0; part < graph_.parts.size(); ++part) {
      singles.push_back(ways_alone(part, true));
      baseline = std::max(baseline, singles.back().front()->price.bytes);
    }
    Fronts rings(graph_.parts.size());
    Fronts mixed(graph_.parts.size());
    Fronts rows(graph_.parts.size());
    Fronts unbroken(graph_.parts.size());
    for (size_t begin = 0; begin < graph_.parts.size(); ++begin) {
      rings.settle(begin);
      mixed.settle(begin);
      rows.settle(begin);
      unbroken.settle(begin);
      const bool scatters = striped_[begin] && striped_[begin]->steps <= kManyStripes;
      for (const Choice& choice : choices_from(begin, singles, std::min(baseline, ceiling))) {
        if (!choice->cascade.scattered) rings.offer(begin, choice);
        if (choice->cascade.scattered || !scatters) rows.offer(begin, choice);
        mixed.offer(begin, choice);
        unbroken.offer(begin, choice, gaps_after(begin + choice->cascade.slots.size()));
      }
    }
    std::vector<Draft> drafts = rings.drafts(1);
    for (Fronts* fronts : {&mixed, &rows}) {
      std::ranges::move(fronts->drafts(kScatteredSpacing), std::back_inserter(drafts));
    }
    drafts.push_back(unbroken.drafts(kScatteredSpacing).front());
    return placed(std::move(drafts));
  }

  std::vector<Draft> placed(std::vector<Draft> drafts) {
    return with_weights_placed(std::move(drafts), graph_, target_, costs_);
  }

 private:
  // The rows that wait between two cascades pin their bytes, and other rows fit badly around them.
  Bytes gaps_after(size_t end) const { return end == graph_.parts.size() ? 0 : liveness_.live_before(end) / 4; }

  // Runs of every length, until one cannot be striped or its rings alone outgrow the plan without cascades. A scan
  // joins them with the smallest of its plans.
  std::vector<Choice> choices_from(size_t begin, const std::vector<std::vector<Choice>>& singles, Bytes baseline) {
    std::vector<Choice> choices = singles[begin];
    const auto add = [&](const Cascade& cascade) {
      return choices.emplace_back(
          std::make_shared<const PricedCascade>(PricedCascade{cascade, costs_.price(cascade, begin)}));
    };
    Cascade cascade;
    for (size_t part = begin; part < graph_.parts.size() && can_extend(cascade, part); ++part) {
      if (!begins_on_grid(begin, part + 1)) break;
      cascade.slots.push_back({.stage = striped_[part], .routine = singles[part].back()->cascade.slots[0].routine});
      if (!ends_on_grid(begin, part + 1) || !set_periods(cascade)) continue;
      // Single rows that are too small to be fast still make the smallest plan.
      cascade.height = 1;
      if (cascade.slots.size() > 1 && lowest_height(cascade) > 1 && set_lags(cascade)) add(cascade);
      cascade.height = lowest_height(cascade);
      if (!set_lags(cascade)) continue;
      if (can_scatter(cascade)) {
        Cascade scattered = cascade;
        scattered.scattered = true;
        add(scattered);
        if (mark_recomputed(scattered)) add(scattered);
      }
      if (cascade.slots.size() == 1) continue;
      if (add(cascade)->price.rolling > 2 * baseline) break;
      for (int tried = 1; tried < kHeights && ticks_of(cascade) > 2; ++tried) {
        cascade.height *= 2;
        if (passes_too_many_rows(cascade)) break;
        if (set_lags(cascade)) add(cascade);
      }
    }
    return choices;
  }

  // Every short run is priced. Longer ones must begin and end on a grid, or where stripes do, and each doubling of the
  // length doubles the grid's spacing, so that the work grows only as n log n with the model's depth.
  size_t spacing(size_t begin, size_t end) const { return std::bit_ceil((end - begin - 1) / fine_length_ + 1); }

  bool begins_on_grid(size_t begin, size_t end) const {
    return begin % spacing(begin, end) == 0 || !striped_[begin - 1];
  }

  bool ends_on_grid(size_t begin, size_t end) const {
    return end % spacing(begin, end) == 0 || end == striped_.size() || !striped_[end] ||
           !writes_rows(*striped_[end - 1]);
  }

  bool can_extend(const Cascade& cascade, size_t part) const {
    return striped_[part] && cascade.slots.size() < kLongestCascade && can_join(cascade, *striped_[part]);
  }

  int64_t lowest_height(const Cascade& cascade) const {
    int64_t height = 1;
    for (const Slot& slot : cascade.slots) {
      const Bytes row = rows_of(graph_.tensors[slot.stage->part.output]).bytes;
      while (slot.stage->steps > height * kManyStripes && height * row < kTinyStripe) height *= 2;
    }
    return height;
  }

  static bool passes_too_many_rows(const Cascade& cascade) {
    return std::ranges::any_of(cascade.slots, [&](const Slot& slot) {
      const Stage& stage = *slot.stage;
      int64_t rows = 0;
      for (const Source& source : stage.sources)
        rows += stage.slides ? window_in_call(stage, source, rows_in_call(stage, cascade.height)).rows : 0;
      return rows > kMostSlidingRows;
    });
  }

  static bool can_scatter(const Cascade& cascade) {
    int64_t rows = 0;
    for (const Slot& slot : cascade.slots) rows += slot.stage->steps;
    return cascade.height == 1 && rows <= kMostScatteredRows;
  }

  // Marks each pointwise stage that widens its rows for one reader whose windows overlap.
  bool mark_recomputed(Cascade& cascade) const {
    bool any = false;
    for (const Slot& reader : cascade.slots) {
      for (const Source& source : reader.stage->sources) {
        const std::optional<size_t> producer = producer_of(cascade, source.tensor);
        const bool sole_use = liveness_.readers(source.tensor).size() == 1 && !is_output(graph_, source.tensor) &&
                              std::ranges::count(reader.stage->sources, source.tensor, &Source::tensor) == 1;
        if (!producer || !sole_use || source.window == 1 || static_cast<double>(source.window) <= source.rate) continue;
        Slot& slot = cascade.slots[*producer];
        Bytes narrow = 0;
        for (const Source& input : slot.stage->sources) narrow += rows_of(graph_.tensors[input.tensor]).bytes;
        const Rows wide = rows_of(graph_.tensors[source.tensor]);
        slot.recomputed = slot.stage->pointwise && wide.planes == 1 && narrow < wide.bytes;
        any = any || slot.recomputed;
      }
    }
    return any;
  }

  const Graph& graph_;
  const Target& target_;
  Liveness liveness_;
  CostModel costs_;
  std::vector<std::shared_ptr<const Stage>> striped_;
  size_t fine_length_ = 0;
};

}  // namespace

std::vector<Draft> search_cascades(const Graph& graph, const Target& target, Io io, Bytes ceiling) {
  return Search(graph, target, io).run(ceiling);
}

Draft without_cascades(const Graph& graph, const Target& target, Io io) {
  Search search(graph, target, io);
  Draft draft;
  for (size_t part = 0; part < graph.parts.size(); ++part) {
    draft.cycles += draft.cascades.emplace_back(*search.ways_alone(part, false).front()).price.cycles;
  }
  return std::ranges::min(search.placed({draft}), {}, &Draft::cycles);
}

}  // namespace weir

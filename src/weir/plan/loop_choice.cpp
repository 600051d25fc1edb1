#include "weir/plan/loop_choice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "weir/plan/cost.h"
#include "weir/plan/reads.h"
#include "weir/rewrite/formula.h"
#include "weir/target/planning.h"

namespace weir {
namespace {

// What the estimate knows of a part and its output.
struct Link {
  std::vector<TensorId> inputs;
  std::vector<size_t> producers;  // of those inputs that parts compute
  std::set<TensorId> read_whole;
  double macs = 0;
  double row = 0;       // in bytes; all of the output, unless it comes row by row
  double kept = 0;      // the rows that wait between the steps of its readers
  double narrow = 0;    // If its rows can be recomputed: the bytes of a row of its inputs.
  double repeats = 0;   // how many more times each is then computed
  bool rolls = false;   // It has rows to go by.
  bool in_step = true;  // Each reader takes its row y at step y.
  int64_t steps = 1;
  double halo =
      0;  // For the loop at hand: how far its box reaches beyond a stripe on each side, along that loop's axis.
};

// One way to run some neighbouring parts, between two moments at which all live tensors are whole.
struct Option {
  StripeLoop run;  // With a single stripe, it is no loop.
  double bytes = 0;
  double cost = 0;  // in shares of the model's work
};

// The inner tensors of a run, in one stripe.
struct Rolling {
  double kept = 0;     // bytes that wait between steps
  double shared = 0;   // the same, of the run's inputs, which all stripes read
  double working = 0;  // the most that one step adds
  double fresh = 0;    // what all steps add
  double macs = 0;
};

// The whole tensors at a run's two ends.
struct Ends {
  double through = 0;  // live all along
  double used_up = 0;  // row by row
  double made = 0;
};

double number(int64_t count) { return static_cast<double>(count); }

double row_bytes(const Tensor& tensor) { return number(rows_of(tensor).planes * rows_of(tensor).bytes); }

class Estimator {
 public:
  Estimator(const Graph& graph, Io io) : graph_(graph), io_(io), liveness_(graph, io) {
    for (const Part& part : graph.parts) add_link(part);
  }

  // In the order of their ends.
  std::vector<Option> options() && {
    for (size_t end = 1; end <= graph_.parts.size(); ++end) {
      for (size_t begin = end - std::min(end, kLongestLoop); begin < end; ++begin) add_plain({begin, end});
      const size_t begin = closed_from(end);
      for (const Axis& axis : begin + 1 < end ? axes_worth_cutting(graph_.parts[end - 1]) : std::vector<Axis>())
        add_loops({begin, end, axis});
    }
    return std::move(options_);
  }

 private:
  void add_link(const Part& part) {
    const Tensor& output = graph_.tensors[part.output];
    const std::optional<Stage> striped = part.routine ? std::nullopt : striped_stage(graph_, part);
    const Stage stage = striped ? *striped : whole_stage(graph_, part);
    Link link{.inputs = inputs_of(graph_, part),
              .macs = number(macs_of(graph_, part)),
              .row = writes_rows(stage) ? row_bytes(output) : number(bytes_of(output) + sums_bytes(graph_, stage)),
              .rolls = striped.has_value(),
              .steps = stage.steps};
    link.in_step = writes_rows(stage);
    for (const Source& source : stage.sources) {
      if (stage.pointwise) link.narrow += row_bytes(graph_.tensors[source.tensor]);
      if (!source.first) link.read_whole.insert(source.tensor);
      if (producers_.contains(source.tensor)) note_reader(stage, source);
    }
    for (const TensorId input : link.inputs) {
      if (producers_.contains(input)) link.producers.push_back(producers_.at(input));
    }
    producers_[part.output] = links_.size();
    all_macs_ += link.macs;
    links_.push_back(std::move(link));
  }

  // A second reader comes later than the first, and so holds a row more.
  void note_reader(const Stage& reader, const Source& source) {
    Link& link = links_[producers_.at(source.tensor)];
    const bool forks = liveness_.readers(source.tensor).size() > 1;
    const double window =
        source.first ? number(source.window) : number(bytes_of(graph_.tensors[source.tensor])) / link.row;
    const bool waits = forks || (!source.first && &link != &links_.back());
    link.kept = std::max(link.kept, window - (waits ? 0 : 1));
    link.in_step &= source.first == variable(reader.axis) && source.window == 1 && link.steps == reader.steps;
    link.repeats = forks || !source.first ? 0 : std::max(0.0, window / source.rate - 1);
  }

  // The taps of a window are not, since each needs nearly all of the input.
  std::vector<Axis> axes_worth_cutting(const Part& part) const {
    std::vector<Axis> axes = part.routine ? std::vector<Axis>() : axes_to_cut(graph_, part);
    std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
    const auto window = std::ranges::find_if(axes, [&](const Axis& axis) { return reduces_along(part, axis); });
    if (window != axes.end() && slides_a_window(graph_, part)) axes.erase(window, axes.end() - 1);
    return axes;
  }

  // The start of the longest run from which only the last output escapes.
  size_t closed_from(size_t end) const {
    size_t begin = end - 1;
    while (begin > 0 && end - begin < kLongestLoop && can_repeat(graph_.parts[begin - 1], end)) --begin;
    return begin;
  }

  // A stream can be read only once.
  bool can_repeat(const Part& part, size_t end) const {
    return !part.routine && !input_read_by(graph_, part, io_) && !liveness_.outlives(part.output, end);
  }

  void add_plain(const StripeLoop& run) {
    const auto [through, used_up, made] = ends_of(run);
    for (const bool recomputing : {false, true}) {
      const Rolling rolling = rolling_of(run, 1, 0, recomputing);
      add(run, through + std::max(used_up, made) + rolling.shared + rolling.kept + rolling.working, rolling.macs);
    }
  }

  // Runs go back until a stripe needs a whole tensor.
  void add_loops(StripeLoop run) {
    const size_t earliest = run.begin;
    const Peel footprints = peel_of(graph_, run, {0, 1});
    links_[run.end - 1].halo = 0;
    for (run.begin = run.end - 1; run.begin-- > earliest;) {
      const Tensor& tensor = graph_.tensors[graph_.parts[run.begin].output];
      const double share =
          number(element_count(shape_of(footprints.boxes.at(tensor.id)))) / number(element_count(tensor.shape));
      if (share >= 1) return;
      const double halo = links_[run.begin].halo = std::max(0.0, share * number(run.axis.extent) - 1) / 2;
      const Ends ends = ends_of(run);
      int64_t tried = 0;
      for (const int64_t count : kStripeCounts) {
        run.stripe = run.edge = ceil_div(run.axis.extent, count);
        if (std::exchange(tried, run.stripe) == run.stripe) continue;
        add_loop(run, ends);
        // The edges may widen by the halo that they do without, which saves stripes.
        const int64_t widest =
            std::min<int64_t>(run.stripe + std::llround(halo), (run.axis.extent - run.stripe + 1) / 2);
        for (int64_t middles = run.count() - 3; middles > 0; --middles) {
          run.edge = ceil_div(run.axis.extent - middles * run.stripe, 2);
          if (run.edge > widest) break;
          add_loop(run, ends);
        }
      }
    }
  }

  // An inner loop keeps no rows: each is read as soon as it is computed, or is computed anew from the loop's inputs.
  bool can_be_inner(const StripeLoop& run) const {
    const auto is_outside = [&](size_t producer) { return producer < run.begin; };
    return links_[run.end - 1].rolls && std::all_of(&links_[run.begin], &links_[run.end - 1], [&](const Link& link) {
             const bool anew = link.narrow > 0 && link.repeats > 0 && std::ranges::all_of(link.producers, is_outside);
             return link.rolls && (link.in_step || anew);
           });
  }

  // Around an outer loop the inputs are whole, and so is the output, unless it is joined afterwards.
  void add_loop(StripeLoop run, const Ends& ends) {
    const Part& last = graph_.parts[run.end - 1];
    const Tensor& output = graph_.tensors[last.output];
    const bool reduces = last.reduction && reduces_along(last, run.axis);
    const double widening = reduces ? number(size_of(last.reduction->term.type())) / number(size_of(output.type)) : 0;
    const int64_t final_stripe = run.count() - 1;
    const auto estimate = [&](bool recomputing) {
      double peak = 0;
      double macs = 0;
      for (const int64_t stripe : std::set<int64_t>{0, final_stripe - 1, final_stripe}) {
        const bool middle = stripe > 0 && stripe < final_stripe;
        const int64_t end = run.start_of(stripe + 1);
        const Rolling rolling = rolling_of(run, end - run.start_of(stripe), middle ? 2 : 1, recomputing);
        const double made = run.joined ? ends.made * number(end) / number(run.axis.extent) : ends.made;
        const double inner =
            std::max(ends.used_up, made) + rolling.shared + rolling.fresh + (1 + widening) * row_bytes(output);
        const double outer = ends.used_up + made + widening * number(bytes_of(output)) + rolling.kept + rolling.working;
        peak = std::max(peak, ends.through + (run.inner ? inner : outer));
        macs += rolling.macs * number(middle ? final_stripe - 1 : 1);
      }
      add(run, peak, macs);
    };
    for (const bool joined : {false, true}) {
      run.joined = joined;
      if (joined && (reduces || ends.made == 0 || rows_of(output).planes > 1)) continue;
      estimate(false);
      estimate(true);
    }
    run.joined = false;
    run.inner = can_be_inner(run);
    if (run.inner) estimate(true);
  }

  // Each stripe whose halo reaches past an edge is a peel, with kernels of its own.
  double added_kernels(const StripeLoop& run) const {
    const double halo = links_[run.begin].halo;
    const double ragged = run.axis.extent % run.stripe == 0 ? 0 : 1;
    const double peeled =
        halo > 0 ? 2 + 2 * std::ceil(std::max(0.0, halo - number(run.edge)) / number(run.stripe)) : ragged;
    return std::min(peeled, number(run.count() - 1)) * static_cast<double>(run.end - run.begin) + (run.joined ? 1 : 0);
  }

  // Of two loops that add no work, that with fewer stripes makes fewer calls.
  void add(const StripeLoop& run, double peak, double macs) {
    for (size_t position = run.begin; position < run.end; ++position) macs -= links_[position].macs;
    const double code = run.count() == 1 ? 0 : added_kernels(run) + number(run.count() - 1) / 2;
    const Option option{run, peak, std::max(0.0, macs) / all_macs_ + code * kKernelCost};
    for (auto other = options_.rbegin();
         other != options_.rend() && other->run.begin == run.begin && other->run.end == run.end; ++other) {
      if (other->bytes <= option.bytes && other->cost <= option.cost) return;
    }
    options_.push_back(option);
  }

  // For a stripe of this width, with halos on so many sides.
  Rolling rolling_of(const StripeLoop& run, int64_t width, int sides, bool recomputing) const {
    const auto share = [&](const Link& link) {
      return std::min(1.0, (number(width) + sides * link.halo) / number(run.axis.extent));
    };
    Rolling rolling;
    std::array<double, kLongestLoop> fresh{};  // the bytes of each inner tensor that exist only for its reader's step
    for (size_t position = run.begin; position < run.end; ++position) {
      const Link& link = links_[position];
      const double row = link.row * share(link);
      const bool inner = !liveness_.outlives(graph_.parts[position].output, run.end);
      const bool anew =
          recomputing && inner && link.repeats > 0 && link.narrow > 0 && (run.inner || link.narrow < link.row);
      rolling.macs += link.macs * share(link) * (anew ? 1 + link.repeats : 1);
      double working = inner || sides == 0 ? row : 0;
      for (const size_t producer : link.producers) working += producer < run.begin ? 0 : fresh[producer - run.begin];
      rolling.working = std::max(rolling.working, working);
      if (!inner) continue;
      rolling.fresh += fresh[position - run.begin] = anew ? row * (link.kept + 1) : row;
      if (!anew) {
        rolling.kept += link.kept * row;
      } else if (link.producers.empty() || link.producers.front() < run.begin) {
        rolling.shared += link.kept * link.narrow;
      } else {
        rolling.kept += link.kept * link.narrow * share(links_[link.producers.front()]);
      }
    }
    return rolling;
  }

  Ends ends_of(const StripeLoop& run) const {
    const auto bytes = [&](TensorId tensor) {
      return liveness_.in_workspace(tensor) ? number(bytes_of(graph_.tensors[tensor])) : 0;
    };
    std::map<TensorId, bool> by_rows;
    Ends ends;
    for (size_t position = run.end; position-- > run.begin;) {
      const Link& link = links_[position];
      for (const TensorId output : outputs_of(graph_.parts[position])) {
        by_rows.erase(output);
        if (liveness_.outlives(output, run.end)) ends.made += bytes(output);
      }
      for (const TensorId input : link.inputs) {
        by_rows.try_emplace(input, true).first->second &= !link.read_whole.contains(input);
      }
    }
    for (const auto& [input, rolls] : by_rows) {
      if (rolls && !liveness_.outlives(input, run.end)) ends.used_up += bytes(input);
    }
    ends.through = number(liveness_.live_before(run.begin)) - ends.used_up;
    return ends;
  }

  const Graph& graph_;
  Io io_;
  Liveness liveness_;
  std::vector<Link> links_;
  std::map<TensorId, size_t> producers_;
  double all_macs_ = 1;
  std::vector<Option> options_;
};

double lowest_peak(const std::vector<Option>& options, bool with_loops) {
  std::vector<double> peaks(options.back().run.end + 1, HUGE_VAL);
  peaks[0] = 0;
  for (const auto& [run, bytes, cost] : options) {
    if (with_loops || run.count() == 1) peaks[run.end] = std::min(peaks[run.end], std::max(peaks[run.begin], bytes));
  }
  return peaks.back();
}

// `aim` is at least the lowest peak.
std::vector<const StripeLoop*> cheapest_within(const std::vector<Option>& options, double aim) {
  std::vector<double> costs(options.back().run.end + 1, HUGE_VAL);
  std::vector<const StripeLoop*> last(costs.size());
  costs[0] = 0;
  for (const auto& [run, bytes, cost] : options) {
    if (bytes > aim || costs[run.begin] + cost >= costs[run.end]) continue;
    costs[run.end] = costs[run.begin] + cost;
    last[run.end] = &run;
  }
  std::vector<const StripeLoop*> loops;
  for (const StripeLoop* run = last.back(); run != nullptr; run = last[run->begin]) {
    if (run->count() > 1) loops.insert(loops.begin(), run);
  }
  return loops;
}

}  // namespace

std::vector<std::vector<StripeLoop>> choose_loops(const Graph& graph, Io io) {
  // An empty tensor has no box.
  const auto is_empty = [&](const Expr& load) { return bytes_of(graph.tensors[tensor_of(load)]) == 0; };
  const auto reads_empty = [&](const Part& part) { return std::ranges::any_of(loads_of(part), is_empty); };
  if (graph.parts.empty() || std::ranges::any_of(graph.parts, reads_empty)) return {};

  const std::vector<Option> options = Estimator(graph, io).options();
  const double by_rows = lowest_peak(options, false);
  const double lowest = lowest_peak(options, true) * kSlack;
  std::vector<std::vector<StripeLoop>> sets;
  std::vector<const StripeLoop*> before;
  for (int step = kAims - 1; step >= 0; --step) {
    const double aim = lowest * std::pow(by_rows / lowest, number(step) / kAims);
    if (!(lowest < by_rows * kLeastSaving)) break;
    const std::vector<const StripeLoop*> loops = cheapest_within(options, aim);
    if (loops == std::exchange(before, loops)) continue;
    sets.emplace_back();
    for (const StripeLoop* loop : loops) sets.back().push_back(*loop);
  }
  return sets;
}

std::optional<std::vector<StripeLoop>> narrowed_at_peak(std::vector<StripeLoop> loops, const Draft& draft) {
  const PricedCascade& fullest =
      *std::ranges::max_element(draft.cascades, {}, [](const PricedCascade& it) { return it.price.bytes; });
  const auto joins_before = [&](const StripeLoop& loop) {
    size_t joins = 0;
    for (const StripeLoop& other : loops) joins += other.joined && other.begin + joins < loop.begin ? 1 : 0;
    return joins;
  };
  bool any = false;
  for (const Slot& slot : fullest.cascade.slots) {
    const std::shared_ptr<const StripeLoop>& own = slot.stage->part.loop;
    if (!own) continue;
    const auto narrows = [&](int64_t count) { return ceil_div(own->axis.extent, count) < own->stripe; };
    const auto* const count = std::ranges::find_if(kStripeCounts, narrows);
    if (count == std::end(kStripeCounts)) continue;
    StripeLoop& loop = *std::ranges::find(loops, own->begin - joins_before(*own), &StripeLoop::begin);
    loop.stripe = ceil_div(own->axis.extent, *count);
    loop.edge = own->edge - own->stripe + loop.stripe;
    any = true;
  }
  return any ? std::optional(loops) : std::nullopt;
}

}  // namespace weir

#include "weir/plan/stripe_choice.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "weir/plan/cost.h"
#include "weir/plan/reads.h"

namespace weir {
namespace {

// Each clone is code and row tables in flash. So there are few, and each must save as much as this share of the model's
// work would.
constexpr int64_t kMostStripes = 4;
constexpr size_t kLongestRun = 24;
constexpr double kCloneCost = 0.004;

// A set of cuts must take the peak below this share of what rows alone need.
constexpr double kLeastSaving = 0.9;

// The last few bytes take many clones, so the lowest aim is this far above the lowest estimate.
constexpr double kSlack = 1.04;
constexpr int kAims = 2;

// What the estimate knows of a part and its output.
struct Link {
  std::vector<TensorId> inputs;
  std::set<TensorId> read_whole;
  double macs = 0;
  double row = 0;      // in bytes; all of the output, unless it comes row by row
  double kept = 0;     // the rows that wait between the steps of its readers
  double narrow = 0;   // If its rows can be recomputed: the bytes of a row of its inputs.
  double repeats = 0;  // how many more times each is then computed
};

// One way to run some neighbouring parts, between two moments at which all live tensors are whole.
struct Option {
  Striping run;  // A count of 1 is no cut.
  double bytes = 0;
  double cost = 0;  // in shares of the model's work
};

// The inner tensors of a run, in one stripe.
struct Rolling {
  double kept = 0;     // bytes that wait between steps
  double shared = 0;   // the same, of the run's inputs, which all stripes read
  double working = 0;  // the most that one step adds
  double macs = 0;
};

double number(int64_t count) { return static_cast<double>(count); }

double row_bytes(const Tensor& tensor) { return number(rows_of(tensor).planes * rows_of(tensor).bytes); }

class Estimator {
 public:
  Estimator(const Graph& graph, Io io) : graph_(graph), io_(io), liveness_(graph, io) {
    for (const Part& part : graph.parts) add_link(part);
  }

  // In the order of their ends.
  std::vector<Option> options() const {
    std::vector<Option> options;
    for (size_t end = 1; end <= graph_.parts.size(); ++end) {
      for (size_t begin = end - std::min(end, kLongestRun); begin < end; ++begin) {
        add_options({begin, end, {}, 1}, {}, options);
      }
      for (const Axis& axis : axes_to_cut(graph_.parts[end - 1])) {
        for (int64_t count = 2; count <= std::min(kMostStripes, axis.extent); ++count) {
          add_cuts({closed_from(end), end, axis, count}, options);
        }
      }
    }
    return options;
  }

 private:
  using Shares = std::map<TensorId, double>;  // of each tensor, that a stripe needs

  void add_link(const Part& part) {
    const Tensor& output = graph_.tensors[part.output];
    const std::optional<Stage> striped = part.routine ? std::nullopt : striped_stage(graph_, part);
    const Stage stage = striped ? *striped : whole_stage(graph_, part);
    Link link{.inputs = inputs_of(graph_, part),
              .macs = number(macs_of(graph_, part)),
              .row = writes_rows(stage) ? row_bytes(output) : number(bytes_of(output) + sums_bytes(graph_, stage))};
    for (const Source& source : stage.sources) {
      if (stage.pointwise) link.narrow += row_bytes(graph_.tensors[source.tensor]);
      if (!source.first) link.read_whole.insert(source.tensor);
      if (producers_.contains(source.tensor)) note_reader(source);
    }
    producers_[part.output] = links_.size();
    all_macs_ += link.macs;
    links_.push_back(std::move(link));
  }

  // A second reader comes later than the first, and so holds a row more.
  void note_reader(const Source& source) {
    Link& link = links_[producers_.at(source.tensor)];
    const bool forks = liveness_.readers(source.tensor).size() > 1;
    const double window =
        source.first ? number(source.window) : number(bytes_of(graph_.tensors[source.tensor])) / link.row;
    link.kept = std::max(link.kept, window - (forks ? 0 : 1));
    link.repeats = forks || !source.first ? 0 : std::max(0.0, window / source.rate - 1);
  }

  std::vector<Axis> axes_to_cut(const Part& part) const {
    if (part.routine) return {};
    std::vector<Axis> axes = output_axes(graph_, part);
    if (const std::optional<size_t> rows = graph_.tensors[part.output].row_axis) {
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(*rows));
    }
    if (!part.reduction) return axes;
    const std::vector<Axis>& window = part.reduction->axes;
    const auto innermost = std::find_if(window.rbegin(), window.rend(), [](const Axis& a) { return a.extent > 1; });
    if (innermost != window.rend()) axes.push_back(*innermost);
    return axes;
  }

  // The start of the longest run from which only the last output escapes.
  size_t closed_from(size_t end) const {
    size_t begin = end - 1;
    while (begin > 0 && end - begin < kLongestRun && can_clone(graph_.parts[begin - 1], end)) --begin;
    return begin;
  }

  // A stream can be read only once.
  bool can_clone(const Part& part, size_t end) const {
    return !part.routine && !input_read_by(graph_, part, io_) && !liveness_.outlives(part.output, end);
  }

  // A stripe in the middle, with a halo on both sides, stands for all. Runs go back until it needs a whole tensor.
  void add_cuts(const Striping& longest, std::vector<Option>& options) const {
    Shares shares;
    for (const auto& [tensor, box] : boxes_of(graph_, longest, longest.count / 2)) {
      double& share = shares[tensor] = 1;
      for (size_t axis = 0; axis < box.size(); ++axis) {
        share *= number(box[axis].size()) / number(graph_.tensors[tensor].shape[axis]);
      }
    }
    Striping run = longest;
    for (run.begin = run.end - 1; run.begin-- > longest.begin && shares.at(graph_.parts[run.begin].output) < 1;) {
      add_options(run, shares, options);
    }
  }

  void add_options(const Striping& run, const Shares& shares, std::vector<Option>& options) const {
    double macs = 0;
    for (size_t position = run.begin; position < run.end; ++position) macs += links_[position].macs;
    const double clones = number(run.count - 1) * static_cast<double>(run.end - run.begin);
    for (const bool recomputing : {false, true}) {
      const Rolling rolling = rolling_of(run, shares, recomputing);
      const double added = std::max(0.0, rolling.macs * number(run.count) - macs);
      options.push_back({run, peak_of(run, rolling), added / all_macs_ + clones * kCloneCost});
    }
  }

  Rolling rolling_of(const Striping& run, const Shares& shares, bool recomputing) const {
    const auto share = [&](TensorId tensor) { return shares.empty() ? 1 : shares.at(tensor); };
    Rolling rolling;
    std::map<TensorId, double> fresh;  // the bytes of each inner tensor that exist only for its reader's step
    for (size_t position = run.begin; position < run.end; ++position) {
      const Link& link = links_[position];
      const TensorId output = graph_.parts[position].output;
      const double row = link.row * share(output);
      const bool inner = !liveness_.outlives(output, run.end);
      const bool anew = recomputing && inner && link.repeats > 0 && link.narrow > 0 && link.narrow < link.row;
      const double part_share = position + 1 == run.end ? 1 / number(run.count) : share(output);
      rolling.macs += link.macs * part_share * (anew ? 1 + link.repeats : 1);
      double working = row;
      for (const TensorId input : link.inputs) working += fresh[input];
      rolling.working = std::max(rolling.working, working);
      if (!inner) continue;
      fresh[output] = anew ? row * (link.kept + 1) : row;
      if (!anew) {
        rolling.kept += link.kept * row;
      } else if (position == run.begin) {
        rolling.shared += link.kept * link.narrow;
      } else {
        rolling.kept += link.kept * link.narrow * share(link.inputs.front());
      }
    }
    return rolling;
  }

  // The whole tensors at a run's two ends.
  struct Ends {
    double through = 0;  // live all along
    double used_up = 0;  // row by row
    double made = 0;
  };

  Ends ends_of(const Striping& run) const {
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

  // Stripes either take turns on each row, or follow one another, while the inputs wait whole for the last.
  double peak_of(const Striping& run, const Rolling& rolling) const {
    const auto [through, used_up, made] = ends_of(run);
    const double count = number(run.count);
    const double in_turns = std::max(used_up, made) + rolling.shared + count * rolling.kept + rolling.working;
    if (run.count == 1) return through + in_turns;

    const Part& last = graph_.parts[run.end - 1];
    const Tensor& output = graph_.tensors[last.output];
    const double whole = number(bytes_of(output));
    const double one = rolling.kept + rolling.working;
    if (!last.reduction || !carries_sums(graph_, run)) {
      const double in_order = std::max({used_up + whole * (count - 1) / count, whole, made}) + one;
      return through + std::min(in_turns + row_bytes(output), in_order);
    }
    const double widening = number(size_of(last.reduction->term.type())) / number(size_of(output.type));
    const double sums_row = widening * row_bytes(output);
    return through + std::min(in_turns + sums_row, used_up + widening * whole + sums_row + one);
  }

  const Graph& graph_;
  Io io_;
  Liveness liveness_;
  std::vector<Link> links_;
  std::map<TensorId, size_t> producers_;
  double all_macs_ = 1;
};

double lowest_peak(const std::vector<Option>& options, int64_t most_stripes) {
  std::vector<double> peaks(options.back().run.end + 1, HUGE_VAL);
  peaks[0] = 0;
  for (const auto& [run, bytes, cost] : options) {
    if (run.count <= most_stripes) peaks[run.end] = std::min(peaks[run.end], std::max(peaks[run.begin], bytes));
  }
  return peaks.back();
}

// `aim` is at least the lowest peak.
std::vector<Striping> cheapest_within(const std::vector<Option>& options, double aim) {
  std::vector<double> costs(options.back().run.end + 1, HUGE_VAL);
  std::vector<const Striping*> last(costs.size());
  costs[0] = 0;
  for (const auto& [run, bytes, cost] : options) {
    if (bytes > aim || costs[run.begin] + cost >= costs[run.end]) continue;
    costs[run.end] = costs[run.begin] + cost;
    last[run.end] = &run;
  }
  std::vector<Striping> cuts;
  for (const Striping* run = last.back(); run != nullptr; run = last[run->begin]) {
    if (run->count > 1) cuts.insert(cuts.begin(), *run);
  }
  return cuts;
}

}  // namespace

std::vector<std::vector<Striping>> choose_stripings(const Graph& graph, Io io) {
  // An empty tensor has no box.
  const auto is_empty = [&](const Expr& load) { return bytes_of(graph.tensors[tensor_of(load)]) == 0; };
  const auto reads_empty = [&](const Part& part) { return std::ranges::any_of(loads_of(part), is_empty); };
  if (graph.parts.empty() || std::ranges::any_of(graph.parts, reads_empty)) return {};

  const std::vector<Option> options = Estimator(graph, io).options();
  const double by_rows = lowest_peak(options, 1);
  const double lowest = lowest_peak(options, kMostStripes) * kSlack;
  std::vector<std::vector<Striping>> sets;
  for (int step = kAims - 1; step >= 0; --step) {
    const double aim = lowest * std::pow(by_rows / lowest, number(step) / kAims);
    if (!(aim < by_rows * kLeastSaving)) continue;
    std::vector<Striping> cuts = cheapest_within(options, aim);
    if (sets.empty() || sets.back() != cuts) sets.push_back(std::move(cuts));
  }
  return sets;
}

}  // namespace weir

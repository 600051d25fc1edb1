#include "weir/plan/scheduled_graph.h"

#include <set>
#include <utility>

#include "weir/ir/text.h"
#include "weir/plan/reads.h"
#include "weir/schedule/stripe_loop.h"

namespace weir {
namespace {

constexpr std::string_view kForOneModel = "a schedule is for one model, with its options, such as --io";

class Arranger {
 public:
  Arranger(Graph graph, bool with_stripes, Io io) : graph_(std::move(graph)), with_stripes_(with_stripes), io_(io) {
    for (Part& part : std::exchange(graph_.parts, {})) {
      for (const TensorId output : outputs_of(part)) missing_.insert(output);
      waiting_.emplace(part.output, std::move(part));
    }
  }

  Graph arranged(const std::vector<ScheduleNode>& nodes) && {
    for (const ScheduleNode& node : nodes) add(node, false, false);
    if (!waiting_.empty()) {
      const Part& part = waiting_.begin()->second;
      fail("it does not compute t{}, of the layer {}; {}", part.output,
           quoted_text(part.layers.empty() ? "" : part.layers.back()), kForOneModel);
    }
    const std::vector<std::vector<size_t>> readers = readers_of(graph_);
    for (size_t i = 0; i < loops_.size(); ++i) at_place(places_[i], [&] { require_loop(graph_, loops_[i], readers); });
    return with_loops(std::move(graph_), loops_);
  }

 private:
  void add(const ScheduleNode& node, bool in_rows, bool in_stripes) {
    if (node.kind == ScheduleNode::Kind::compute) return add_part(node, in_stripes);
    const bool cuts = with_stripes_ && cuts_stripes(node);
    if (cuts && in_stripes) reject(node, "a loop over columns or channels cannot lie inside another");
    const size_t begin = graph_.parts.size();
    for (const ScheduleNode& inner : node.body)
      add(inner, in_rows || node.kind == ScheduleNode::Kind::rolling, in_stripes || cuts);
    if (cuts) add_loop(node, begin, in_rows);
  }

  void add_part(const ScheduleNode& leaf, bool in_stripes) {
    if (leaf.joined) {
      const bool follows = !loops_.empty() && loops_.back().end == graph_.parts.size() && !in_stripes;
      if (!follows || graph_.parts.back().output != leaf.tensor || std::exchange(loops_.back().joined, true))
        reject(leaf, "t{} can be joined only right after a loop that computes it", leaf.tensor);
      return;
    }
    auto part = waiting_.extract(leaf.tensor);
    if (!part && std::ranges::count(graph_.parts, leaf.tensor, &Part::output) > 0)
      reject(leaf, "t{} comes twice", leaf.tensor);
    if (!part) reject(leaf, "no part computes t{}; {}", leaf.tensor, kForOneModel);
    for (const TensorId input : inputs_of(graph_, part.mapped())) {
      if (missing_.contains(input))
        reject(leaf, "t{} reads t{}, which must come first; {}", leaf.tensor, input, kForOneModel);
    }
    if (in_stripes && input_read_by(graph_, part.mapped(), io_)) reject(leaf, "a streamed input can be read only once");
    for (const TensorId output : outputs_of(part.mapped())) missing_.erase(output);
    graph_.parts.push_back(std::move(part.mapped()));
  }

  void add_loop(const ScheduleNode& node, size_t begin, bool inner) {
    const Axis& wanted = only_axis(node);
    const Part& last = graph_.parts.back();
    const bool reduces = node.kind == ScheduleNode::Kind::reducing;
    std::string names;
    for (const Axis& axis : axes_to_cut(graph_, last)) {
      if (reduces_along(last, axis) != reduces) continue;
      names += " " + axis.name;
      if (axis.name != wanted.name) continue;
      if (node.stages > 1) reject(node, "only a GPU's loops have stages");
      places_.push_back(node.place);
      loops_.push_back(
          {begin, graph_.parts.size(), axis, wanted.extent, node.edge > 0 ? node.edge : wanted.extent, inner});
      return;
    }
    reject(node, "such a loop cannot cut {} of t{}; it can cut{}", wanted.name, last.output,
           names.empty() ? " nothing there" : names);
  }

  Graph graph_;
  bool with_stripes_;
  Io io_;
  std::map<TensorId, Part> waiting_;
  std::set<TensorId> missing_;
  std::vector<StripeLoop> loops_;
  std::vector<std::string> places_;  // of the loops
};

}  // namespace

Graph scheduled_graph(Graph graph, const std::vector<ScheduleNode>& nodes, bool with_stripes, Io io) {
  return Arranger(std::move(graph), with_stripes, io).arranged(nodes);
}

const Axis& only_axis(const ScheduleNode& loop) {
  if (loop.axes.size() != 1) reject(loop, "this loop takes one axis");
  return loop.axes.front();
}

}  // namespace weir

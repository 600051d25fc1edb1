#include "weir/report/live_work.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "weir/graph/routine.h"
#include "weir/ir/simplify.h"
#include "weir/plan/routine_plan.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 1; }
double ratio(int64_t part, int64_t whole) { return ratio(static_cast<double>(part), static_cast<double>(whole)); }

void scale(Json& count, double share) { count = std::llround(count.get<double>() * share); }

// A mask holds for the first steps of its axis, so halving finds the first step from which it never does.
int64_t unmasked_steps(const Expr& mask, const Axis& axis, Ranges ranges) {
  int64_t low = 0;
  for (int64_t high = axis.extent; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    ranges[axis.name] = {middle, axis.extent - 1};
    if (bounds(mask, ranges).max == 0) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// A guard that also uses an axis of the output is padding, whose terms count.
double share_of_reduction(const Graph& graph, const Part& part, const DimValues& dims) {
  std::vector<Expr> masks;
  for (const Expr& choice : find_all(part.reduction->term, Op::select)) {
    for (const Expr& guard : conjuncts(choice.arg(0))) {
      const auto is_used = [&](const Axis& axis) { return uses(guard, axis.name); };
      if (guard.uses_sizes() && !guard.reads_data() && std::ranges::none_of(output_axes(graph, part), is_used))
        masks.push_back(dims.applied_to(guard));
    }
  }
  double share = 1;
  for (const Axis& axis : part.reduction->axes) {
    int64_t steps = axis.extent;
    for (const Expr& mask : masks) {
      if (uses(mask, axis.name)) steps = std::min(steps, unmasked_steps(mask, axis, ranges_of(graph, part)));
    }
    share *= ratio(steps, axis.extent);
  }
  return share;
}

// That of a scan or a branch leaves out what its subgraphs save.
double share_of_part(const Graph& graph, const Part& part, const DimValues& dims) {
  if (part.routine && !subgraphs_of(*part.routine).empty()) {
    const Scan* scan = std::get_if<Scan>(&part.routine->kind);
    return scan != nullptr && scan->count ? ratio(dims.shape_of(Extents{Extent(*scan->count)})[0], scan->steps) : 1;
  }
  const Tensor& output = graph.tensors[part.output];
  const double share = ratio(element_count(dims.shape_of(extents_of(output))), element_count(output.shape));
  return part.reduction ? share * share_of_reduction(graph, part, dims) : share;
}

double live_macs(const Graph& graph, const DimValues& dims);

double share_of_macs(const Graph& graph, const Part& part, const DimValues& dims) {
  double live = 0;
  double whole = 0;
  for (const Graph* subgraph : part.routine ? subgraphs_of(*part.routine) : std::vector<const Graph*>()) {
    live = std::max(live, live_macs(*subgraph, dims));
    whole = std::max(whole, static_cast<double>(macs_of(*subgraph)));
  }
  return share_of_part(graph, part, dims) * ratio(live, whole);
}

double live_macs(const Graph& graph, const DimValues& dims) {
  double macs = 0;
  for (const Part& part : graph.parts)
    macs += static_cast<double>(macs_of(graph, part)) * share_of_macs(graph, part, dims);
  return macs;
}

double scale_cascades(Json& cascades, const Plan& plan, const DimValues& dims);

// Returns the share of its cycles that is left.
double scale_stage(Json& stage, const Graph& graph, const Slot& slot, const DimValues& dims) {
  const Part& part = slot.stage->part;
  const RoutinePlan* routine = slot.routine.get();
  scale(stage["macs"], share_of_macs(graph, part, dims));
  double share = share_of_part(graph, part, dims);
  if (stage.contains("steps")) scale(stage["steps"], share);
  if (routine != nullptr && !routine->subgraphs.empty()) {
    double live = 0;
    double whole = 0;
    for (size_t k = 0; k < routine->subgraphs.size(); ++k) {
      const Plan& inner = routine->subgraphs[k];
      live = std::max(live, inner.cycles * scale_cascades(stage["subgraphs"][k], inner, dims));
      whole = std::max(whole, inner.cycles);
    }
    share *= ratio(live, whole);
  }
  scale(stage["cycles"], share);
  return share;
}

// Likewise, for all of a plan.
double scale_cascades(Json& cascades, const Plan& plan, const DimValues& dims) {
  double live = 0;
  double whole = 0;
  for (size_t i = 0; i < plan.cascades.size(); ++i) {
    const std::vector<Slot>& slots = plan.cascades[i].cascade.slots;
    Json& stages = cascades[i]["stages"];
    double left = 0;
    double all = 0;
    for (size_t k = 0; k < slots.size(); ++k) {
      const auto cycles = stages[k]["cycles"].get<double>();
      left += cycles * scale_stage(stages[k], plan.graph(), slots[k], dims);
      all += cycles;
    }
    whole += cascades[i]["cycles"].get<double>();
    scale(cascades[i]["cycles"], ratio(left, all));
    live += cascades[i]["cycles"].get<double>();
  }
  return ratio(live, whole);
}

}  // namespace

void scale_to_live_work(Json& report, const Graph& model, const Plan& plan, const DimValues& dims) {
  if (model.dims.empty()) return;
  for (size_t k = 0; k < model.dims.size(); ++k) {
    const Dim& dim = model.dims[k];
    const Interval range = bounds(dim.size, {});
    report["dims"].push_back({{"name", dim.name}, {"min", range.min}, {"max", range.max}});
    report["at"][dim.name] = dims.values()[k];
  }
  if (report.contains("gpu")) return;
  scale(report["cycles"], scale_cascades(report["cascades"], plan, dims));
  const double share = ratio(live_macs(model, dims), static_cast<double>(macs_of(model)));
  for (const char* key : {"macs", "recomputed_macs"}) scale(report[key], share);
}

}  // namespace weir

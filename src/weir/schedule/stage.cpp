#include "weir/schedule/stage.h"

#include <algorithm>

#include "weir/graph/masks.h"
#include "weir/graph/sums.h"
#include "weir/graph/weighs_channels.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/schedule/guards.h"
#include "weir/schedule/routine_stage.h"
#include "weir/target/planning.h"

namespace weir {
namespace {

// The load's row, if that follows the axis and no data.
std::optional<Expr> row_along(const Graph& graph, const Expr& load, const std::string& axis) {
  const std::optional<size_t> row_axis = graph.tensors[tensor_of(load)].row_axis;
  if (!row_axis || load.arg(*row_axis).reads_data() || !uses(load.arg(*row_axis), axis)) return std::nullopt;
  return load.arg(*row_axis);
}

// The rows among `real` that each step's load reads.
std::optional<RowNeeds> needs_of(const Graph& graph, const Stage& stage, const Expr& load, Interval real) {
  const size_t row_axis = graph.tensors[tensor_of(load)].row_axis.value_or(0);
  Ranges stripe = ranges_of(graph, stage.part);
  const auto runs = steady_runs(stage.steps, [&](Interval steps) -> std::optional<Pace> {
    stripe[stage.axis] = steps;
    const Interval rows = bounds(load.arg(row_axis), stripe);
    if (intersect(rows, real).empty()) return Pace();
    const std::optional<Pace> pace = pace_of(load.arg(row_axis), stripe, {{stage.axis, {1, 1}}});
    return real.contains(rows) || (pace && pace->shift == 0) ? pace : std::nullopt;
  });
  if (!runs) return std::nullopt;
  return RowNeeds(*runs, [&](int64_t step) {
    stripe[stage.axis] = {step, step};
    return intersect(propagate(graph, load, stripe)[row_axis], real);
  });
}

void find_window(const Graph& graph, const Stage& stage, Source& source) {
  const Expr& load = source.loads.front();
  const std::optional<Expr> row = row_along(graph, load, stage.axis);
  if (!row) return;
  Ranges stripe = ranges_of(graph, stage.part);
  const Expr first = lower_bound_in(*row, stage.axis, stripe);
  const auto window_at = [&](int64_t step) {
    stripe[stage.axis] = {step, step};
    return bounds(*row, stripe).max - bounds(first, stripe).min + 1;
  };
  // An index with a large size in it has no pace, and would be followed step by step.
  if (window_at(stage.steps / 2) > kLargestWindow) return;
  const auto runs = steady_runs(stage.steps, [&](Interval steps) {
    stripe[stage.axis] = steps;
    return pace_of(*row - first, stripe, {{stage.axis, {1, 1}}});
  });
  if (!runs) return;
  int64_t window = 1;
  for (const SteadyRun& run : *runs) {
    at_both_ends(run.steps, run.pace.period, [&](int64_t step) { window = std::max(window, window_at(step)); });
  }
  if (window > kLargestWindow) return;
  std::optional<RowNeeds> needs = needs_of(graph, stage, load, {0, rows_of(graph.tensors[source.tensor]).count - 1});
  if (!needs) return;
  source.first = first;
  source.window = window;
  const auto first_at = [&](int64_t step) {
    return static_cast<double>(bounds(first, {{stage.axis, {step, step}}}).min);
  };
  const double travel = first_at(stage.steps - 1) - first_at(0);
  if (travel > 0) source.rate = travel / static_cast<double>(stage.steps - 1);
  source.needs = std::move(*needs);
}

// Moves the guard on a window's rows out of the reduction and into the source.
void find_padding(const Graph& graph, Stage& stage, Source& source) {
  const Rows rows = rows_of(graph.tensors[source.tensor]);
  const Expr& load = source.loads.front();
  const std::optional<Expr> row = row_along(graph, load, stage.axis);
  if (!stage.part.reduction || !source.first || !row || source.loads.size() != 1 || rows.planes != 1) return;
  Expr& term = stage.part.reduction->term;
  for (const Expr& guarded : find_all(term, Op::select)) {
    const std::optional<PaddedRead> read = as_padded_read(guarded);
    if (!read || !read->fill || read->load != load) continue;
    const auto reads_row = [&](const Expr& e) { return replace(e, load, *read->fill) != e; };
    if (reads_row(replace(term, guarded, *read->fill)) || reads_row(stage.part.value)) return;

    Positions real{{0, rows.count - 1}};
    std::vector<Expr> guards = conjuncts(read->guard);
    const size_t moved = std::erase_if(guards, [&](const Expr& guard) {
      const std::optional<Positions> allowed = guarded_positions(guard, *row, ranges_of(graph, stage.part));
      if (allowed) real.narrow(*allowed);
      return allowed.has_value();
    });
    std::optional<RowNeeds> needs = moved == 0 ? std::nullopt : needs_of(graph, stage, load, real.at_most);
    if (!needs) return;
    term = replace(term, guarded, guards.empty() ? load : select(conjunction(guards), load, *read->fill));
    source.padding = {real, *read->fill};
    source.needs = std::move(*needs);
    return;
  }
}

Stage stage_along(const Graph& graph, const Part& part, const Axis& axis) {
  Stage stage{.part = part, .axis = axis.name, .steps = axis.extent};
  std::map<TensorId, std::vector<size_t>> sources_of;
  for (const Expr& load : loads_of(part)) {
    if (graph.tensors[tensor_of(load)].data) continue;
    std::vector<size_t>& known = sources_of[tensor_of(load)];
    auto source = std::ranges::find_if(known, [&](size_t k) {
      return row_along(graph, stage.sources[k].loads.front(), axis.name) == row_along(graph, load, axis.name);
    });
    if (source == known.end()) {
      source = known.insert(source, stage.sources.size());
      stage.sources.push_back({.tensor = tensor_of(load)});
    }
    stage.sources[*source].loads.push_back(load);
  }
  for (Source& source : stage.sources) {
    find_window(graph, stage, source);
    find_padding(graph, stage, source);
  }
  return stage;
}

Stage stage_by_output(const Graph& graph, const Part& part, size_t row_axis) {
  Stage stage = stage_along(graph, part, output_axes(graph, part)[row_axis]);
  const Extents& extents = graph.tensors[part.output].extents;
  if (extents.empty() || extents[row_axis].is_fixed()) return stage;
  stage.live = extents[row_axis].expr();
  stage.clips = !part.reduction || weighs_channels(graph, part, stage.axis);
  return stage;
}

// Its last step applies the epilogue, so it takes one even if all of its terms are dead.
Stage accumulating_stage(const Graph& graph, Part part, const Axis& axis) {
  const std::optional<Mask> mask =
      part.reduction ? mask_along(*part.reduction, axis, output_axes(graph, part)) : std::nullopt;
  if (mask && part.reduction && range_of(mask->end).min > 0) part.reduction->term = mask->term;
  Stage stage = stage_along(graph, part, axis);
  stage.accumulates = true;
  if (mask) stage.live = simplify(clamp(mask->end, 1, axis.extent));
  return stage;
}

bool reads_rows(const Stage& stage) {
  return std::ranges::any_of(stage.sources, [](const Source& source) { return source.first.has_value(); });
}

// If a constant factor follows the stage's axis only as its remainder by some number, that number.
int64_t weight_period(const Graph& graph, const Stage& stage) {
  const std::optional<Reduction>& reduction = stage.part.reduction;
  if (!reduction || !is_contraction(stage.part) || !is_constant(graph, reduction->term.arg(1))) return 0;
  const Expr& weight = reduction->term.arg(1);
  for (const Expr& phase : find_all(weight, Op::mod)) {
    if (phase.arg(0) == variable(stage.axis) && !uses(replace(weight, phase, 0), stage.axis))
      return as_integer(phase.arg(1)).value_or(0);
  }
  return 0;
}

// Integers are left out, since their dots copy from a single row.
bool can_slide(const Graph& graph, const Stage& stage) {
  const Tensor& output = graph.tensors[stage.part.output];
  const Rows rows = rows_of(output);
  if (!stage.part.reduction || !is_contraction(stage.part) || stage.part.reduction->term.type() != Scalar::f32)
    return false;
  if (rows.planes > 1 || rows.elements != output.shape.back() || rows.bytes < kLeastSlidingRow) return false;
  return std::ranges::all_of(stage.sources, [&](const Source& source) {
    const int64_t stride = source.first ? stride_in(*source.first, stage.axis).value_or(0) : 1;
    return stride != 0 && std::abs(stride) <= kLargestSlide;
  });
}

}  // namespace

CallWindow window_in_call(const Stage& stage, const Source& source, int64_t rows) {
  if (!stage.slides || !source.first) return {source.first.value_or(0), source.window};
  const int64_t travel = stride_in(*source.first, stage.axis).value_or(0) * (rows - 1);
  return {travel < 0 ? *source.first + travel : *source.first, source.window + std::abs(travel)};
}

Stage whole_stage(const Graph& graph, const Part& part) {
  return part.routine ? whole_routine_stage(graph, part) : stage_along(graph, part, {});
}

std::optional<Stage> striped_stage(const Graph& graph, const Part& part) {
  if (part.routine) return striped_routine_stage(graph, part);
  std::optional<Stage> by_output;
  if (const std::optional<size_t> row_axis = graph.tensors[part.output].row_axis) {
    by_output = stage_by_output(graph, part, *row_axis);
    if (reads_rows(*by_output)) by_output->period = weight_period(graph, *by_output);
    if (by_output->period > 0) return by_output;
    by_output->pointwise = std::ranges::all_of(by_output->sources, [&](const Source& source) {
      return !source.first || (source.first == variable(by_output->axis) && source.window == 1 && !source.padding &&
                               rows_of(graph.tensors[source.tensor]).count >= by_output->steps);
    });
    by_output->slides = !by_output->pointwise && can_slide(graph, *by_output);
    if (reads_rows(*by_output)) return by_output;
  }
  for (const Axis& axis : part.reduction ? part.reduction->axes : std::vector<Axis>()) {
    if (carries_sums(graph, part) && axis == part.loop->axis) continue;
    Stage stage = accumulating_stage(graph, part, axis);
    if (reads_rows(stage)) return stage;
  }
  return by_output;
}

int64_t calls_for_sums(const Graph& graph, const Stage& stage) {
  const int64_t steps = stage.accumulates && stage.part.reduction ? stage.steps : 0;
  return carries_sums(graph, stage.part) ? std::max<int64_t>(steps, 1) * stage.part.loop->count() : steps;
}

Expr call_for_sums(const Graph& graph, const Stage& stage, const Expr& y, const Expr& stripe) {
  if (!carries_sums(graph, stage.part)) return y;
  return stage.accumulates ? stripe * stage.steps + y : stripe;
}

Rows rows_of_sums(const Graph& graph, const Stage& stage) {
  const int64_t calls = calls_for_sums(graph, stage);
  if (calls == 0 || !stage.part.reduction) return {.elements = 0};
  const Tensor& output = graph.tensors[stage.part.output];
  const Scalar type = stage.part.reduction->term.type().scalar;
  Rows rows = writes_rows(stage) ? rows_of(output) : Rows{.elements = element_count(output.stored_shape())};
  if (inner_loop(stage.part) != nullptr) rows.count = 1;
  rows.bytes = (needs_carries(stage.part.reduction->combine, type, calls) ? 2 : 1) * rows.elements * size_of(type);
  return rows;
}

Bytes sums_bytes(const Graph& graph, const Stage& stage) {
  const Rows rows = rows_of_sums(graph, stage);
  return rows.count * rows.bytes;
}

}  // namespace weir

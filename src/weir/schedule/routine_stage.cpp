#include "weir/schedule/routine_stage.h"

#include <algorithm>

#include "weir/graph/routine.h"
#include "weir/ir/simplify.h"

namespace weir {

bool rows_are_slices(const Tensor& tensor, int64_t steps) {
  const Rows rows = rows_of(tensor);
  return tensor.row_axis && rows.count == steps && rows.planes == 1 && rows.bytes > 0;
}

Stage whole_routine_stage(const Graph& graph, const Part& part) {
  Stage stage{.part = part};
  for (const TensorId operand : inputs_of(graph, part)) stage.sources.push_back({.tensor = operand});
  return stage;
}

std::optional<Stage> striped_routine_stage(const Graph& graph, const Part& part) {
  const std::vector<TensorId>& operands = part.routine->operands;
  const std::vector<TensorId>& results = part.routine->results;
  const Scan* scan = std::get_if<Scan>(&part.routine->kind);
  if (scan == nullptr || scan->condition) return std::nullopt;
  const auto goes_by_rows = [&](TensorId tensor) { return rows_are_slices(graph.tensors[tensor], scan->steps); };
  Stage stage = whole_routine_stage(graph, part);
  stage.axis = "step";
  stage.steps = scan->steps;
  // Its first step also sets the carried values, which are its results if it has no steps.
  if (scan->count) stage.live = simplify(max(*scan->count, 1));

  const auto stack = std::find_if(results.begin() + static_cast<ptrdiff_t>(scan->carried), results.end(), goes_by_rows);
  stage.accumulates = stack == results.end();
  if (!stage.accumulates) stage.part.output = *stack;

  bool reads_rows = false;
  const auto sequences = std::span(operands).subspan(scan->carried, scan->sequences);
  for (Source& source : stage.sources) {
    const bool only_sliced =
        std::ranges::count(sequences, source.tensor) == std::ranges::count(operands, source.tensor);
    if (!only_sliced || !goes_by_rows(source.tensor)) continue;
    reads_rows = true;
    source.first = variable(stage.axis);
    source.needs = RowNeeds({{{0, stage.steps - 1}, {1, 1}}}, [](int64_t step) { return Interval{step, step}; });
  }
  return reads_rows || !stage.accumulates ? std::optional(stage) : std::nullopt;
}

}  // namespace weir

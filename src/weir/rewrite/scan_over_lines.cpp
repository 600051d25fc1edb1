#include <algorithm>
#include <set>

#include "weir/graph/routine.h"
#include "weir/rewrite/lean.h"

namespace weir {
namespace {

// The function for one step of its outermost parallel loop, and the buffers of which each step has one slice.
struct OneLine {
  Function function;
  int64_t lines = 0;
  std::set<std::string> sliced;
};

std::optional<OneLine> one_line_of(const Function& whole) {
  const For* loop = whole.body.size() == 1 ? std::get_if<For>(&whole.body.front()) : nullptr;
  if (loop == nullptr || loop->kind != Loop::parallel || as_integer(loop->begin) != 0) return std::nullopt;
  OneLine line{whole, as_integer(loop->end).value_or(0)};
  Block& body = line.function.body = loop->body;
  std::set<std::string> shared;
  change_accesses(body, [&](std::string& buffer, Index& index) {
    const bool slices = !index.empty() && index[0] == variable(loop->variable);
    (slices ? line.sliced : shared).insert(buffer);
    if (slices) index[0] = 0;
  });
  walk(body, [&](Stmt& stmt) { for_each_place(stmt, [&](Place& place) { shared.insert(place.buffer); }); });
  if (line.lines < 2 || names_used_in(body).contains(loop->variable)) return std::nullopt;
  for (Parameter& parameter : line.function.parameters) {
    auto& buffer = std::get<Buffer>(parameter);
    if (!line.sliced.contains(buffer.name)) {
      if (!buffer.read_only) return std::nullopt;
      continue;
    }
    if (shared.contains(buffer.name) || as_integer(buffer.shape[0]) != line.lines) return std::nullopt;
    buffer.shape[0] = 1;
  }
  return line;
}

Routine scan_of(const Routine& call, const OneLine& line, const std::vector<std::string>& layers) {
  Scan scan{.steps = line.lines};
  Routine inner{line.function};
  std::vector<TensorId> operands;
  for (const Parameter& parameter : line.function.parameters) {
    const auto& buffer = std::get<Buffer>(parameter);
    const Tensor tensor = add_tensor(scan.body, {.type = buffer.type.scalar, .shape = shape_of(buffer)});
    const Boundary boundary{{buffer.name, tensor.type, tensor.shape}, tensor.id};
    if (inner.operands.size() == call.operands.size()) {
      inner.results.push_back(tensor.id);
      scan.body.outputs.push_back(boundary);
      continue;
    }
    // Sequences come before the other operands.
    const auto position =
        static_cast<ptrdiff_t>(line.sliced.contains(buffer.name) ? scan.sequences++ : operands.size());
    operands.insert(operands.begin() + position, call.operands[inner.operands.size()]);
    scan.body.inputs.insert(scan.body.inputs.begin() + position, boundary);
    inner.operands.push_back(tensor.id);
  }
  scan.body.parts = {part_for(std::move(inner), layers)};
  return {std::move(scan), operands, call.results};
}

}  // namespace

Graph scan_over_lines(Graph graph) {
  for (Part& part : graph.parts) {
    const Function* function =
        part.routine && !part.routine->updates ? std::get_if<Function>(&part.routine->kind) : nullptr;
    if (const std::optional<OneLine> line = function != nullptr ? one_line_of(*function) : std::nullopt)
      part = part_for(scan_of(*part.routine, *line, part.layers), part.layers);
  }
  return without_dead_parts(std::move(graph));
}

}  // namespace weir

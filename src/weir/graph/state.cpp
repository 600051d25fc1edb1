#include "weir/graph/state.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "weir/graph/cache.h"
#include "weir/graph/routine.h"
#include "weir/graph/tighten.h"
#include "weir/support/error.h"

namespace weir {
namespace {

Boundary take_boundary(std::vector<Boundary>& side, const std::string& name, std::string_view role) {
  std::vector<std::string> names;
  for (auto boundary = side.begin(); boundary != side.end(); ++boundary) {
    names.push_back('"' + boundary->port.name + '"');
    if (boundary->port.name != name) continue;
    Boundary taken = *boundary;
    side.erase(boundary);
    return taken;
  }
  if (names.empty()) names.emplace_back("none");
  fail("--state names \"{}\", which is not among the {} that are left: {}", name, role, fmt::join(names, ", "));
}

bool may_be_alike(const Extents& found, const Extents& left) {
  return std::ranges::equal(found, left,
                            [](const Extent& a, const Extent& b) { return !a.is_fixed() || !b.is_fixed() || a == b; });
}

void require_carriable(const Port& input, const Port& output) {
  const Extents found = extents_of(input);
  const Extents left = extents_of(output);
  if (input.type != output.type || !may_be_alike(found, left) || (bytes_of(output) == 0 && bytes_of(input) > 0)) {
    const bool grows = input.type == output.type && found.size() == left.size() &&
                       element_count(input.shape) < element_count(output.shape);
    fail(R"(--state cannot carry output "{}" ({}, {}) into input "{}" ({}, {}){})", output.name,
         numpy_name(output.type), left.text(), input.name, numpy_name(input.type), found.text(),
         grows ? "; a cache that grows needs a range for its length, as in --dim NAME=0..511" : "");
  }
  if (input.quantization != output.quantization) {
    fail(R"(--state cannot carry output "{}" into input "{}", which has another scale or zero point)", output.name,
         input.name);
  }
  if (std::ranges::any_of(left, [](const Extent& extent) { return depends_on_data(extent); })) {
    fail(R"(--state cannot carry output "{}", whose size depends on the data, so that no caller could pass it to the )"
         "next run; if an input only chooses a branch, fix it with --const",
         output.name);
  }
}

State state_of(const Boundary& before, const Boundary& after) {
  const Port& port = before.port;
  require_carriable(port, after.port);
  State state{port.name, Array::of_integers(port.type, {}, {0}), before.tensor, after.tensor};
  if (port.extents.empty() && after.port.extents.empty()) return state;
  state.found = extents_of(port);
  state.left = extents_of(after.port);
  return state;
}

}  // namespace

StateLayout state_layout(const Graph& graph, Bytes alignment) {
  StateLayout layout;
  for (const State& state : graph.states) {
    const Tensor& tensor = graph.tensors[state.before];
    layout.offsets.push_back(
        round_up(layout.size, std::max(std::gcd(bytes_of(tensor), alignment), size_of(tensor.type))));
    layout.size = layout.offsets.back() + bytes_of(tensor);
  }
  if (layout.size > INT32_MAX) fail("the state would be {}, and the limit is 2 GiB", size_text(layout.size));
  return layout;
}

Graph with_states(Graph graph, const std::map<std::string, std::string>& outputs) {
  std::vector<std::pair<State, int64_t>> states;  // each with its zero point
  Extents lengths;
  for (const auto& [input, output] : outputs) {
    const Boundary before = take_boundary(graph.inputs, input, "inputs");
    const Boundary after = take_boundary(graph.outputs, output, "outputs");
    states.emplace_back(state_of(before, after), before.port.quantization.value_or(Quantization()).zero_point);
    for (const Extent& extent : after.port.extents) {
      if (std::ranges::count(lengths, extent) == 0) lengths.push_back(extent);
    }
  }
  for (const Extent& length : lengths) graph = tightened(std::move(graph), length);
  for (const auto& [state, zero_point] : states) {
    graph = with_kept_state(std::move(graph), state);
    if (zero_point == 0) continue;
    const Tensor& kept = graph.tensors[graph.states.back().before];
    graph.states.back().initial =
        Array::of_integers(kept.type, kept.shape, std::vector<int64_t>(element_count(kept.shape), zero_point));
  }
  return without_dead_parts(std::move(graph));
}

Array initial_value(const Graph& graph, const State& state) {
  if (!state.initial.shape().empty()) return state.initial;
  const Tensor& tensor = graph.tensors[state.before];
  const std::span<const std::byte> element = state.initial.bytes();
  std::vector<std::byte> bytes(bytes_of(tensor));
  for (size_t at = 0; at < bytes.size(); ++at) bytes[at] = element[at % element.size()];
  return {tensor.type, tensor.shape, std::move(bytes)};
}

bool is_update_of(const Part& part, const State& state) {
  return part.routine && part.routine->updates && part.output == state.after &&
         part.routine->operands.front() == state.before &&
         std::ranges::count(part.routine->operands, state.before) == 1;
}

}  // namespace weir

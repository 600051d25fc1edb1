#include "weir/graph/state.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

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

}  // namespace

StateLayout state_layout(const Graph& graph, Bytes alignment) {
  StateLayout layout;
  for (const State& state : graph.states) {
    const Bytes bytes = std::ssize(state.initial.bytes());
    layout.offsets.push_back(
        round_up(layout.size, std::max(std::gcd(bytes, alignment), size_of(state.initial.type()))));
    layout.size = layout.offsets.back() + bytes;
  }
  if (layout.size > INT32_MAX) fail("the state would be {}, and the limit is 2 GiB", size_text(layout.size));
  return layout;
}

Graph with_state(Graph graph, const std::string& input, const std::string& output) {
  const Boundary before = take_boundary(graph.inputs, input, "inputs");
  const Boundary after = take_boundary(graph.outputs, output, "outputs");
  const Port& port = before.port;
  if (port.type != after.port.type || port.shape != after.port.shape) {
    fail(R"(--state cannot carry output "{}" ({}, {}) into input "{}" ({}, {}))", output, numpy_name(after.port.type),
         shape_text(after.port.shape), input, numpy_name(port.type), shape_text(port.shape));
  }
  if (port.quantization != after.port.quantization) {
    fail(R"(--state cannot carry output "{}" into input "{}", which has another scale or zero point)", output, input);
  }
  const std::vector<int64_t> zeros(element_count(port.shape), port.quantization ? port.quantization->zero_point : 0);
  graph.states.push_back({input, Array::of_integers(port.type, port.shape, zeros), before.tensor, after.tensor});
  return graph;
}

}  // namespace weir

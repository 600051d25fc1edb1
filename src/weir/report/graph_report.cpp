#include "weir/report/graph_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "weir/graph/routine.h"
#include "weir/plan/compression.h"
#include "weir/schedule/stripe_loop.h"

namespace weir {

void to_json(nlohmann::ordered_json& json, TensorId tensor) { json = static_cast<size_t>(tensor); }

nlohmann::ordered_json ports_report(const Graph& graph) {
  const auto describe = [&](const std::string& name, const Shape& shape, TensorId tensor) {
    return nlohmann::ordered_json{{"name", name},
                                  {"dtype", numpy_name(graph.tensors[tensor].type)},
                                  {"shape", shape},
                                  {"bytes", bytes_of(graph.tensors[tensor])},
                                  {"tensor", tensor}};
  };
  nlohmann::ordered_json report;
  for (const char* key : {"inputs", "outputs", "states"}) report[key] = nlohmann::ordered_json::array();
  for (const auto& [port, tensor] : graph.inputs) report["inputs"].push_back(describe(port.name, port.shape, tensor));
  for (const auto& [port, tensor] : graph.outputs) report["outputs"].push_back(describe(port.name, port.shape, tensor));
  for (const State& state : graph.states) {
    const Shape& shape = state.initial.shape().empty() ? graph.tensors[state.before].shape : state.initial.shape();
    report["states"].push_back(describe(state.name, shape, state.before));
    report["states"].back()["next_tensor"] = state.after;
  }
  return report;
}

nlohmann::ordered_json part_report(const Graph& graph, const Part& part) {
  nlohmann::ordered_json report{{"reads", inputs_of(graph, part)},
                                {"writes", outputs_of(part)},
                                {"macs", computed_macs(graph, part)},
                                {"weight_bytes", stored_bytes(graph, part)}};
  if (!part.routine) return report;
  const Scan* scan = std::get_if<Scan>(&part.routine->kind);
  report["routine"] = scan != nullptr ? "scan" : std::holds_alternative<Branch>(part.routine->kind) ? "branch" : "call";
  if (scan != nullptr) report["steps"] = scan->steps;
  return report;
}

std::string piece_text(const Part& part) {
  if (!part.loop) return "";
  const StripeLoop& loop = *part.loop;
  const Interval stripes = hull(loop.peels.front().stripes, loop.peels.back().stripes);
  const std::string range =
      fmt::format("{} {}-{}", loop.noun, loop.start_of(stripes.min), loop.start_of(stripes.max + 1) - 1);
  return stripes.size() == 1 ? range : fmt::format("{} by {}", range, loop.stripe);
}

}  // namespace weir

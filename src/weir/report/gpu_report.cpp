#include "weir/report/gpu_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "weir/driver/gpu_plans.h"
#include "weir/ir/syntax.h"
#include "weir/report/graph_report.h"
#include "weir/report/memory_map.h"

namespace weir {
namespace {

nlohmann::ordered_json tile_report(const std::vector<std::string>& layers, const Tensor& tensor, const Shape& tile,
                                   Memory memory) {
  return {{"layers", layers},
          {"dtype", numpy_name(tensor.type)},
          {"shape", tensor.shape},
          {"stripe", tile},
          {"storage", syntax::kMemories[static_cast<size_t>(memory)]}};
}

// A staged input reads and writes the same tensor. An analysis's part is not the graph's: it reads packed constants.
nlohmann::ordered_json piece_report(const Graph& graph, const gpu::Piece& piece) {
  const bool staged = piece.analysis == nullptr;
  nlohmann::ordered_json report =
      tile_report(staged ? std::vector<std::string>{"(staged input)"} : piece.analysis->part.layers,
                  graph.tensors[piece.tensor], shape_of(piece.box), piece.memory);
  if (staged) {
    report["reads"] = report["writes"] = std::vector{piece.tensor};
  } else {
    report.update(part_report(graph, *std::ranges::find(graph.parts, piece.tensor, &Part::output)));
  }
  return report;
}

nlohmann::ordered_json launches_report(const gpu::LaunchPlan& plan) {
  const Graph& graph = plan.source->graph;
  nlohmann::ordered_json cascades = nlohmann::ordered_json::array();
  for (const auto& step : plan.steps) {
    nlohmann::ordered_json cascade{{"cycles", std::llround(step->cycles)}};
    if (step->launch) {
      cascade["workgroups"] = element_count(shape_of(step->launch->launch.grid));
      cascade["workgroup_bytes"] = step->launch->price.workgroup_bytes;
      const gpu::Launch& launch = step->launch->launch;
      if (launch.steps > 0)
        cascade["sweep"] = {{"steps", launch.steps}, {"chunk", launch.tiling.chunk}, {"stages", launch.tiling.stages}};
      for (const gpu::Piece& piece : launch.pieces) cascade["stages"].push_back(piece_report(graph, piece));
    } else {
      const Tensor& result = graph.tensors[step->last->output];
      nlohmann::ordered_json stage = tile_report(step->last->layers, result, result.shape, Memory::global);
      stage.update(part_report(graph, *step->last));
      for (const gpu::LaunchPlan& subgraph : step->subgraphs) stage["subgraphs"].push_back(launches_report(subgraph));
      cascade["stages"].push_back(stage);
    }
    cascades.push_back(cascade);
  }
  return cascades;
}

}  // namespace

nlohmann::ordered_json gpu_report(const Graph& graph, const Options& options, bool with_maps) {
  const std::vector<gpu::LaunchPlan> plans = gpu_plans_for(graph, options);
  const gpu::LaunchPlan& plan = choose_plan(plans, options);
  Options baseline = options;
  baseline.cascade = false;
  baseline.tuning.clear();
  const gpu::LaunchPlan baseline_plan = gpu_plans_for(graph, baseline).front();
  nlohmann::ordered_json report{{"target", options.target.name},
                                {"io", name_of(options.io)},
                                {"ram_bytes", ram_bytes(plan, options.target)},
                                {"workspace_bytes", plan.workspace},
                                {"ram_bytes_without_cascades", ram_bytes(baseline_plan, options.target)},
                                {"cycles", std::llround(plan.cycles)},
                                {"macs", macs_of(plan.source->graph)},
                                {"recomputed_macs", recomputed_macs(plan)},
                                {"cascades", launches_report(plan)}};
  report["gpu"] = true;
  report.update(ports_report(plan.source->graph));
  if (with_maps) report["maps"] = {{"chosen", memory_map(plan)}, {"without_cascades", memory_map(baseline_plan)}};
  for (const gpu::LaunchPlan& other : plans) {
    report["front"].push_back({{"ram_bytes", ram_bytes(other, options.target)},
                               {"cycles", std::llround(other.cycles)},
                               {"recomputed_macs", recomputed_macs(other)},
                               {"workspace_bytes", other.workspace},
                               {"cascades", other.steps.size()},
                               {"chosen", &other == &plan}});
  }
  return report;
}

}  // namespace weir

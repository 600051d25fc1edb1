#include "weir/report/gpu_report.h"

#include <nlohmann/json.hpp>

#include "weir/backend/gpu/candidates.h"
#include "weir/ir/syntax.h"
#include "weir/plan/routine_plan.h"
#include "weir/report/graph_report.h"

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

}  // namespace

nlohmann::ordered_json launches_report(const Plan& plan) {
  const Graph& graph = plan.graph();
  nlohmann::ordered_json cascades = nlohmann::ordered_json::array();
  for (const PricedCascade& priced : plan.cascades) {
    const Slot& slot = priced.cascade.slots[0];
    nlohmann::ordered_json cascade{{"cycles", std::llround(priced.price.cycles)}};
    if (slot.launch) {
      const gpu::Launch& launch = slot.launch->launch;
      cascade["workgroups"] = element_count(shape_of(launch.grid));
      cascade["workgroup_bytes"] = slot.launch->price.workgroup_bytes;
      if (launch.steps > 0)
        cascade["sweep"] = {{"steps", launch.steps}, {"chunk", launch.tiling.chunk}, {"stages", launch.tiling.stages}};
      for (const gpu::Piece& piece : launch.pieces) cascade["stages"].push_back(piece_report(graph, piece));
    } else {
      const Part& part = slot.stage->part;
      const Tensor& result = graph.tensors[part.output];
      nlohmann::ordered_json stage = tile_report(part.layers, result, result.shape, Memory::global);
      stage.update(part_report(graph, part));
      for (const Plan& subgraph : slot.routine->subgraphs) stage["subgraphs"].push_back(launches_report(subgraph));
      cascade["stages"].push_back(stage);
    }
    cascades.push_back(cascade);
  }
  return cascades;
}

}  // namespace weir

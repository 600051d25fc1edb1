#include "weir/report/descriptions.h"

#include <nlohmann/json.hpp>

#include "weir/driver/model.h"
#include "weir/graph/routine.h"
#include "weir/ir/text.h"
#include "weir/schedule/stage.h"
#include "weir/support/mapped_files.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

// Builds the description of one graph, with the tensors that it mentions.
class GraphDescription {
 public:
  explicit GraphDescription(const Graph& graph) : graph_(graph) {}

  Json describe() {
    Json json{{"inputs", boundaries(graph_.inputs)},
              {"outputs", boundaries(graph_.outputs)},
              {"states", Json::array()},
              {"parts", Json::array()}};
    for (const State& state : graph_.states) {
      json["states"].push_back(
          {{"name", state.name}, {"before", mention(state.before)}, {"after", mention(state.after)}});
    }
    for (const Part& part : graph_.parts) json["parts"].push_back(describe(part));
    json["tensors"] = tensors_;
    return json;
  }

 private:
  std::string mention(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    std::string name = "t" + std::to_string(id);
    tensors_[name] = {{"dtype", numpy_name(tensor.type)},
                      {"shape", tensor.shape},
                      {"constant", tensor.data.has_value()},
                      {"row_axis", tensor.row_axis ? Json(*tensor.row_axis) : Json()}};
    return name;
  }

  Json boundaries(const std::vector<Boundary>& all) {
    Json json = Json::array();
    for (const Boundary& boundary : all) {
      json.push_back({{"name", boundary.port.name}, {"tensor", mention(boundary.tensor)}});
    }
    return json;
  }

  Json propagator(const Stage& stage, const Source& source) {
    Json rows = source.first ? Json::array() : Json();
    for (int64_t step = 0; source.first && step < stage.steps; ++step) {
      const Interval need = source.needs[step];
      rows.push_back(need.empty() ? Json::array({0, 0}) : Json::array({need.min, need.max + 1}));
    }
    return {{"tensor", mention(source.tensor)}, {"rows", rows}};
  }

  Json describe(const Part& part) {
    Json json{{"layers", part.layers}, {"inputs", Json::array()}, {"outputs", Json::array()}};
    std::vector<TensorId> inputs = part.routine ? part.routine->operands : std::vector<TensorId>();
    for (const Expr& load : part.routine ? std::vector<Expr>() : loads_of(part)) {
      if (std::ranges::count(inputs, tensor_of(load)) == 0) inputs.push_back(tensor_of(load));
    }
    for (const TensorId input : inputs) json["inputs"].push_back(mention(input));
    for (const TensorId output : outputs_of(part)) json["outputs"].push_back(mention(output));
    json["macs"] = macs_of(graph_, part);
    if (part.routine) {
      json["subgraphs"] = Json::array();
      for (const Graph* inner : subgraphs_of(*part.routine)) {
        json["subgraphs"].push_back(GraphDescription(*inner).describe());
      }
    } else {
      json["formula"] = to_text(part.value);
    }
    if (part.reduction) {
      json["reduction"] = {{"combine", name_of(part.reduction->combine)},
                           {"shape", shape_of(part.reduction->axes)},
                           {"term", to_text(part.reduction->term)}};
    }

    const std::optional<Stage> striped = striped_stage(graph_, part);
    const Stage stage = striped ? *striped : whole_stage(graph_, part);
    json["steps"] = stage.steps;
    json["propagators"] = Json::array();
    for (const Source& source : stage.sources) json["propagators"].push_back(propagator(stage, source));
    return json;
  }

  const Graph& graph_;
  std::map<std::string, Json> tensors_;
};

}  // namespace

std::string graph_as_json(const std::filesystem::path& model, const Options& options) {
  const Array file = map_file(model);
  return in_file(model, [&] {
    const Model loaded = load_model(file, for_model_at(model, options));
    if (!std::holds_alternative<Graph>(loaded)) fail("IR text has loops, and no graph");
    return GraphDescription(std::get<Graph>(loaded)).describe().dump(-1, ' ', false, Json::error_handler_t::replace);
  });
}

std::string target_as_json(const Target& target) {
  const char* language = !target.gpu ? "c" : target.gpu->language == Gpu::Language::cuda ? "cuda" : "opencl";
  return Json{{"machine", target.machine},
              {"language", language},
              {"cflags", target.cflags},
              {"microcontroller", target.microcontroller},
              {"runs_here", runs_here(target)}}
      .dump();
}

}  // namespace weir

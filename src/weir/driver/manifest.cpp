#include "weir/driver/manifest.h"

#include <nlohmann/json.hpp>

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

Json describe(const Port& port) {
  Json json{{"name", port.name}, {"dtype", numpy_name(port.type)}, {"shape", port.shape}};
  if (const auto& quantization = port.quantization) {
    const bool per_axis = quantization->scales.size() != 1;
    json["scale"] = per_axis ? Json(quantization->scales) : Json(quantization->scales[0]);
    json["zero_point"] = quantization->zero_point;
    if (per_axis) json["axis"] = quantization->axis;
  }
  return json;
}

Json describe(const std::vector<Port>& ports) {
  Json json = Json::array();
  for (const Port& port : ports) json.push_back(describe(port));
  return json;
}

Json describe(const Artifacts& artifacts, const Target& target) {
  const Interface& interface = artifacts.interface;
  return {{"format", kFormat},
          {"name", interface.name},
          {"target", target.name},
          {"io", name_of(interface.io)},
          {"sources", sources_of(artifacts)},
          {"cflags", target.cflags},
          {"inputs", describe(interface.inputs)},
          {"outputs", describe(interface.outputs)},
          {"workspace_bytes", interface.workspace},
          {"state_bytes", 0},
          {"ram_bytes", ram_bytes(interface)},
          {"constant_bytes", artifacts.constant_bytes},
          {"macs", artifacts.macs},
          {"recomputed_macs", artifacts.recomputed_macs}};
}

// A model's names are any bytes, and JSON holds only UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

std::vector<std::string> sources_of(const Artifacts& artifacts) {
  std::vector<std::string> sources;
  for (const auto& [name, contents] : artifacts.files) {
    if (name.ends_with(".c")) sources.push_back(name);
  }
  return sources;
}

std::string manifest(const Artifacts& artifacts, const Target& target) { return dump(describe(artifacts, target)); }

std::string manifest(const Artifacts& artifacts, const Target& target, double seconds) {
  Json json = describe(artifacts, target);
  json["seconds"] = seconds;
  return dump(json);
}

}  // namespace weir

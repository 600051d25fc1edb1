#include "weir/import/import.h"

#include "weir/graph/state.h"
#include "weir/import/onnx/external_data.h"
#include "weir/import/onnx/read.h"
#include "weir/import/tflite/read.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// A state's bytes last from run to run, and would mean other elements at other sizes.
void require_fixed_state(const std::vector<Boundary>& side, const std::string& name) {
  for (const Boundary& boundary : side) {
    const Port& port = boundary.port;
    if (port.name == name && !port.extents.is_fixed())
      fail("--state needs a fixed shape, but \"{}\" is {}, which is known only at run time", name, port.extents.text());
  }
}

}  // namespace

std::optional<ModelFormat> model_format(std::span<const std::byte> file) {
  if (tflite::is_model(file)) return ModelFormat::tflite;
  if (onnx::is_model(file)) return ModelFormat::onnx;
  return std::nullopt;
}

Graph import_model(ModelFormat format, std::span<const std::byte> file, const ImportOptions& options) {
  if (options.signature && format != ModelFormat::tflite) fail("only TFLite models have signatures");
  Graph graph = format == ModelFormat::onnx ? onnx::read(file, options) : tflite::read(file, options);
  for (const auto& [input, output] : options.states) {
    require_fixed_state(graph.inputs, input);
    require_fixed_state(graph.outputs, output);
    graph = with_state(std::move(graph), input, output);
  }
  return graph;
}

std::set<std::string> external_data_of(std::span<const std::byte> file) {
  return model_format(file) == ModelFormat::onnx ? onnx::data_locations(file) : std::set<std::string>();
}

}  // namespace weir

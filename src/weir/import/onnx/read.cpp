#include "weir/import/onnx/read.h"

#include <algorithm>

#include "weir/import/onnx/operators.h"
#include "weir/import/onnx/scope.h"

namespace weir::onnx {
namespace {

bool has_tensor(const StoredGraph& graph, const std::string& name) {
  const auto computes = [&](const StoredNode& node) { return std::ranges::count(node.outputs, name) > 0; };
  return graph.initializers.contains(name) || std::ranges::count(graph.inputs, name) > 0 ||
         std::ranges::any_of(graph.nodes, computes);
}

}  // namespace

// Protobuf has no signature, but fields are written in order, and the first is the format's version, a small number.
bool is_model(std::span<const std::byte> file) {
  constexpr std::byte kVersionTag{0x08};
  return file.size() >= 2 && file[0] == kVersionTag && file[1] > std::byte{0} && file[1] < std::byte{32};
}

Graph read(std::span<const std::byte> file, const ImportOptions& options) {
  Model model = parse(file, options, has_operator);
  if (model.graph.outputs.empty()) fail("the model has no outputs");
  if (const auto opset = model.opsets.find(""); opset != model.opsets.end() && opset->second > kNewestOpset) {
    options.notice(fmt::format("opset {} is newer than Weir, which gives operators the meaning that they have in {}",
                               opset->second, kNewestOpset));
  }

  for (const std::string& name : options.extra_outputs) {
    if (!has_tensor(model.graph, name)) fail("the model has no tensor \"{}\"", name);
    model.graph.outputs.push_back(name);
  }
  Builder builder;
  ops::Noise noise(builder, options.seed);
  const Tensors outputs =
      import_main_graph(model, options, builder, noise, bind_inputs(builder, model.inputs, options));
  refuse_unused_dims(builder, model.inputs);
  for (size_t k = 0; k < outputs.size(); ++k) builder.output(model.graph.outputs[k], outputs[k]);
  return noise.finish_graph();
}

}  // namespace weir::onnx

#include "weir/run/interpreted.h"

#include "weir/driver/backend.h"
#include "weir/driver/model.h"
#include "weir/interpreter/interpreter.h"
#include "weir/ir/text.h"
#include "weir/support/files.h"

namespace weir {
namespace {

std::vector<Array> interpreted_outputs(const Module& module, const Interface& interface,
                                       const std::vector<Array>& inputs) {
  std::vector<Storage> arguments(inputs.begin(), inputs.end());
  const std::vector<Parameter>& parameters = module.functions.back().parameters;
  while (arguments.size() < parameters.size())
    arguments.emplace_back(bytes_of(std::get<Buffer>(parameters[arguments.size()])));
  interpret(module, arguments);
  std::vector<Array> outputs;
  for (const Port& port : interface.outputs) {
    const Storage& storage = arguments[inputs.size() + outputs.size()];
    outputs.push_back(at_place("the output " + port.name, [&] { return storage.read(0, port.type, port.shape); }));
  }
  return outputs;
}

}  // namespace

std::vector<Array> interpret_file(const std::filesystem::path& model, const Options& options,
                                  const Interface& interface, const std::vector<Array>& inputs) {
  const std::vector<std::byte> file = read_file(model);
  return in_file(model, [&] {
    if (!looks_like_module(as_text(file))) fail("--interpret is for IR text, and not for ONNX and TFLite models");
    Module module = parse_module(as_text(file));
    options.progress(Activity::running);
    interpreted_outputs(module, interface, inputs);
    module = after_passes(std::move(module), options);
    return at_place("after the passes", [&] { return interpreted_outputs(module, interface, inputs); });
  });
}

}  // namespace weir

#include "weir/driver/handwritten.h"

#include <algorithm>
#include <utility>

#include "weir/lower/context.h"
#include "weir/support/error.h"

namespace weir {
namespace {

Port port_of(const Buffer& buffer) { return {buffer.name, buffer.type.scalar, shape_of(buffer)}; }

std::string unused_name(const Module& module, std::string name) {
  while (find_function(module, name) != nullptr || std::ranges::count(module.constants, name, &Constant::name) > 0) {
    name += "_";
  }
  return name;
}

Module with_streamed_inputs(Module module, Interface& interface) {
  if (find_function(module, kReader) != nullptr)
    fail("--io stream needs the name {} for the caller's function", kReader);
  const Function& inner = module.functions.back();
  Function entry{unused_name(module, inner.name + "_stream")};
  Call call{inner.name};
  std::vector<Buffer> inputs;
  for (const Parameter& parameter : inner.parameters) {
    Buffer buffer = std::get<Buffer>(parameter);
    call.arguments.emplace_back(Place{buffer.name});
    if (buffer.name == kWorkspace || !std::exchange(buffer.read_only, false)) {
      entry.parameters.push_back(parameter);
      continue;
    }
    const Bytes size = bytes_of(buffer);
    const Call read{kReader, {Expr(std::ssize(inputs)), Expr(0), Expr(size), Place{buffer.name}}};
    if (size > 0) entry.body.emplace_back(read);
    interface.read_max = std::max(interface.read_max, size);
    inputs.push_back(buffer);
  }
  entry.body.emplace_back(std::move(call));
  for (const Buffer& input : inputs) entry.body = {Allocate{input, entry.body}};
  module.functions.push_back(external_reader(interface.read_max));
  module.functions.push_back(std::move(entry));
  return module;
}

}  // namespace

Module with_interface(Module module, const Options& options, Interface& interface) {
  if (options.hook || options.external_weights || options.compress_weights) {
    fail("--hook, --weights extern and --compress-weights are for ONNX and TFLite models, and not for IR text");
  }
  options.progress(Activity::lowering);
  if (module.functions.empty()) fail("there is no function to compile");
  for (const Function& function : module.functions) {
    walk(function.body, [&](const Stmt& stmt) { interface.refuses |= std::holds_alternative<Refuse>(stmt); });
    if (function.external && function.symbol.empty())
      fail("function {} is external, and generated code has no way to be given it", function.name);
    if (function.external && interface.io != Io::separate)
      fail("function {} is packed, so the module needs --io separate", function.name);
  }
  const Function& entry = module.functions.back();
  Call call{entry.name};
  Bytes end = 0;
  for (const Parameter& parameter : entry.parameters) {
    const auto* buffer = std::get_if<Buffer>(&parameter);
    const bool is_workspace = buffer == workspace_of(entry);
    if (buffer == nullptr || buffer->row_table || (buffer->read_only && !interface.outputs.empty()) ||
        (is_workspace && &parameter != &entry.parameters.back())) {
      fail("function {}, parameter {}: the last function takes const arrays, then other arrays, then any workspace",
           entry.name, name_of(parameter));
    }
    const Bytes offset = round_up(end, interface.alignment);
    // Even an empty array gets an address of its own, since C compilers warn of restrict pointers that are equal.
    end = checked_add(offset, std::max<Bytes>(1, bytes_of(*buffer)));
    call.arguments.emplace_back(Place{kWorkspace, offset});
    if (is_workspace) continue;
    (buffer->read_only ? interface.inputs : interface.outputs).push_back(port_of(*buffer));
    if (interface.io == Io::shared)
      (buffer->read_only ? interface.input_offsets : interface.output_offsets).push_back(offset);
  }
  if (interface.io == Io::separate) return module;
  if (interface.io == Io::stream) return with_streamed_inputs(std::move(module), interface);
  const std::string name = unused_name(module, entry.name + "_shared");
  module.functions.push_back({name, {Buffer{kWorkspace, Scalar::u8, {end}}}, {call}});
  return module;
}

}  // namespace weir

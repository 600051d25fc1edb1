#include "weir/driver/handwritten.h"

#include <algorithm>

#include "weir/support/error.h"

namespace weir {
namespace {

Port port_of(const Buffer& buffer) {
  Port port{buffer.name, buffer.type.scalar};
  for (const Expr& extent : buffer.shape) port.shape.push_back(extent.value().integer);
  return port;
}

}  // namespace

Module with_interface(Module module, Interface& interface) {
  if (module.functions.empty()) fail("there is no function to compile");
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
  std::string name = entry.name + "_shared";
  while (find_function(module, name) != nullptr) name += "_";
  module.functions.push_back({name, {Buffer{kWorkspace, Scalar::u8, {end}}}, {call}});
  return module;
}

}  // namespace weir

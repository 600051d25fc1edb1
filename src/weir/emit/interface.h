// What the caller of generated code needs to know about a module's entry.
#pragma once

#include <string>
#include <vector>

#include "weir/support/port.h"

namespace weir {

// With separate arrays, the entry takes the inputs, the outputs and then, unless it needs none, the workspace. With
// shared ones it takes only the workspace.
struct Interface {
  std::string name;   // a C identifier
  std::string model;  // the model's file name, for the comment on top
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Io io = Io::separate;
  std::vector<Bytes> input_offsets;  // in the workspace, if shared
  std::vector<Bytes> output_offsets;
  Bytes workspace = 0;
  Bytes alignment = 1;
};

// The workspace, and the arrays that the caller must hold beside it.
inline Bytes ram_bytes(const Interface& interface) {
  Bytes bytes = interface.workspace;
  if (interface.io == Io::shared) return bytes;
  for (const Port& port : interface.inputs) bytes += bytes_of(port);
  for (const Port& port : interface.outputs) bytes += bytes_of(port);
  return bytes;
}

}  // namespace weir

#include <fmt/format.h>

#include "weir/emit/c.h"
#include "weir/emit/c_text.h"

namespace weir {
namespace {

std::string port_macros(const std::string& prefix, const Port& port) {
  std::string text = fmt::format("\n/* \"{}\": {}, {} */\n#define {}_SIZE {}\n", c_comment_text(port.name),
                                 numpy_name(port.type), shape_text(port.shape), prefix, bytes_of(port));
  if (port.quantization && port.quantization->scales.size() == 1) {
    text += fmt::format("#define {0}_SCALE {1}\n#define {0}_ZERO_POINT ({2})\n", prefix,
                        c_literal(Scalar::f32, {.real = port.quantization->scales[0]}), port.quantization->zero_point);
  }
  return text;
}

std::string declarations(const Interface& interface) {
  if (interface.io == Io::separate) {
    return "/* Returns 0. The arrays must not overlap each other or the workspace. */\n" + c_run_signature(interface) +
           ";\n";
  }
  std::string text =
      "/* The inputs and outputs live in the workspace. A run overwrites its inputs, and its outputs last until the\n"
      " * workspace is next written. */\n";
  for (size_t i = 0; i < interface.inputs.size(); ++i) {
    text += fmt::format("{} *{}_input{}(void *workspace);\n", c_type(interface.inputs[i].type), interface.name, i);
  }
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    text += fmt::format("const {} *{}_output{}(const void *workspace);\n", c_type(interface.outputs[i].type),
                        interface.name, i);
  }
  return text + "\n/* Returns 0. */\n" + c_run_signature(interface) + ";\n";
}

}  // namespace

std::string c_header(const Interface& interface, const Target& target) {
  std::string ports;
  for (size_t i = 0; i < interface.inputs.size(); ++i) {
    ports += port_macros(fmt::format("{}_INPUT{}", interface.name, i), interface.inputs[i]);
  }
  for (size_t i = 0; i < interface.outputs.size(); ++i) {
    ports += port_macros(fmt::format("{}_OUTPUT{}", interface.name, i), interface.outputs[i]);
  }
  return fmt::format(R"({banner}#ifndef WEIR_MODEL_{name}_H
#define WEIR_MODEL_{name}_H

#include <stddef.h>
#include <stdint.h>

/* Sizes are in bytes. The workspace's contents need not survive between runs. */
#define {name}_WORKSPACE_SIZE {workspace}
#define {name}_WORKSPACE_ALIGN {alignment}
#define {name}_STATE_SIZE 0
{ports}
#ifdef __cplusplus
extern "C" {{
#endif

{declarations}
#ifdef __cplusplus
}}
#endif

#endif
)",
                     fmt::arg("banner", c_banner(interface, target)), fmt::arg("name", interface.name),
                     fmt::arg("workspace", interface.workspace), fmt::arg("alignment", interface.alignment),
                     fmt::arg("ports", ports), fmt::arg("declarations", declarations(interface)));
}

}  // namespace weir

// Prints a module for a GPU. It has been through the passes and `with_weights_apart`: it is kernels, and an entry that
// launches them and takes the caller's arrays, any state, the weights and any workspace.
#pragma once

#include <optional>

#include "weir/emit/interface.h"
#include "weir/ir/module.h"
#include "weir/support/contents.h"
#include "weir/target/target.h"

namespace weir {

struct GpuProgram {
  const Module& module;
  const Interface& interface;
  const Target& target;
  std::optional<Array> weights;  // the bytes of those that are in the source, if any
};

// NAME.cu
Contents cuda_source(const GpuProgram& program);

// NAME.c, with the kernels in it as text.
Contents opencl_source(const GpuProgram& program);

// What NAME.h includes and declares in place of C's own.
std::string gpu_includes(const Gpu& gpu);
std::string gpu_declarations(const Interface& interface, const Gpu& gpu);

}  // namespace weir

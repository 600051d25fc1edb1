// Prints a module for a GPU. It has been through the passes and `with_weights_apart`: it is kernels, and an entry that
// launches them and takes the caller's arrays, any state, the weights and any workspace.
#pragma once

#include <span>

#include "weir/emit/interface.h"
#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// `weights` is empty if they are the caller's to load.
struct GpuProgram {
  const Module& module;
  const Interface& interface;
  const Target& target;
  std::span<const std::byte> weights;
};

// NAME.cu
std::string cuda_source(const GpuProgram& program);

// NAME.c, with the kernels in it as text.
std::string opencl_source(const GpuProgram& program);

// What NAME.h includes and declares in place of C's own.
std::string gpu_includes(const Gpu& gpu);
std::string gpu_declarations(const Interface& interface, const Gpu& gpu);

}  // namespace weir

// The files that --kernel names.
#pragma once

#include "weir/driver/compile.h"

namespace weir {

// For ImportOptions::kernels. Throws Error, with the name of the kernel's file.
std::map<std::string, UserKernel> read_kernels(const Options& options);

// Copies of the C files, by their names among the generated ones. The functions in them are renamed after the model and
// the copy, so that two files, or two models, may have kernels of one name.
std::map<std::string, std::string> kernel_sources(const Options& options);

std::string kernel_source_name(const std::string& model_name, size_t number);

// The user's own, in C or in IR text.
std::vector<std::filesystem::path> kernel_files(const Options& options);

}  // namespace weir

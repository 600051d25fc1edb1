// The arrays that `weir run` takes and gives.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weir/support/array.h"
#include "weir/support/port.h"

namespace weir {

// Throws Error unless the arrays, which come from `files`, match the model's inputs in number, type and shape.
void check_inputs(const std::filesystem::path& model, const std::vector<Port>& ports,
                  const std::vector<std::string>& files, const std::vector<Array>& arrays);

// Writes output_0.npy and so on, and removes those that an earlier run with more outputs left.
void write_outputs(const std::filesystem::path& folder, const std::vector<Array>& arrays);

// A line for each: output_0.npy: "scores", float32 1x10: 0.01 0.93 ...
void print_outputs(const std::vector<Port>& ports, const std::vector<Array>& arrays);

}  // namespace weir

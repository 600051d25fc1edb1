// What a bulk copy needs from the host, which describes the array and the box to the driver before each launch.
#pragma once

#include "weir/emit/c_helpers.h"
#include "weir/ir/module.h"

namespace weir {

struct TensorMap {
  Buffer array;
  Index box;  // rows, columns and swizzle
  std::string name;
};

bool describes(const TensorMap& map, const Intrinsic& copy);

// Each is one more parameter of the kernel. Throws Error for a bulk copy from what is no parameter.
std::vector<TensorMap> tensor_maps_of(const Function& kernel);

// The host's statements that declare and fill it.
std::string cuda_tensor_map(const TensorMap& map, const std::string& pointer, CHelpers& helpers);

}  // namespace weir

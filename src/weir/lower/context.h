// What a lowered module can be given at run time besides its arrays.
#pragma once

#include "weir/ir/module.h"

namespace weir {

// reader(input, offset, size, destination), for pieces of at most `largest` bytes.
Function external_reader(Bytes largest);

// The entry calls the external `hook` before each kernel, or once before tasks that share one.
Module with_hook(Module module);

inline const std::string kWeights = "weights";

struct WeightsApart {
  Module module;
  std::vector<std::byte> weights;
};

// The constants that the entry hands to kernels become one more parameter of the entry, before any workspace. Row
// tables, which it reads itself, and padding rows stay in the module. The first `reserved` bytes are zeros.
WeightsApart with_weights_apart(Module module, Bytes alignment, Bytes reserved = 0);

}  // namespace weir

// What a lowered module can be given at run time besides its arrays.
#pragma once

#include "weir/ir/module.h"
#include "weir/support/contents.h"

namespace weir {

// reader(input, offset, size, destination), for pieces of at most `largest` bytes.
Function external_reader(Bytes largest);

// The entry calls the external `hook` before each kernel, or once before tasks that share one.
Module with_hook(Module module);

inline const std::string kWeights = "weights";

struct WeightsApart {
  Module module;
  Contents weights;           // without the reserved bytes
  Bytes size = 0;             // with them
  std::vector<Bytes> starts;  // of each parameter's span of the weights
};

// The constants that the entry hands to kernels are laid end to end, behind `reserved` bytes, and become one more
// parameter of the entry, before any workspace. An index is an i32, so each further 2 GiB are a parameter of their own.
// Row tables, which the entry reads itself, and padding rows stay in the module.
WeightsApart with_weights_apart(Module module, Bytes alignment, Bytes reserved = 0);

}  // namespace weir

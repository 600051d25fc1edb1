// Gives each packed function the DLTensors that it takes, as TVM's LegalizePackedCalls does. Afterwards its parameters
// are tensors, and every argument for a tensor is one: a tensor of the right type and shape is passed through, and any
// other place is wrapped.
//
//   extern func blur(x: const f32[4], y: f32[4]) packed my_blur
//   func step(x: const tensor f32[4], both: f32[8]) { call blur(x, both[4]) }
//
// becomes
//
//   extern func blur(x: const tensor f32[4], y: tensor f32[4]) packed my_blur
//   func blur_call(x: const tensor f32[4], y: f32[4]) {
//     view y_tensor: tensor f32[4] = y
//     call blur(x, y_tensor)
//   }
//   func step(x: const tensor f32[4], both: f32[8]) { call blur_call(x, both[4]) }
//
// The wrapping has a function of its own, so that calls share its code, and its tensors are on the stack only
// meanwhile.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module legalize_packed_calls(Module module, const Target& target);

}  // namespace weir

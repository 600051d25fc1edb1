// Gives each of a kernel's temporaries the fastest memory that can hold it: registers if no two threads share an
// element, or else workgroup memory. A declared memory is honoured.
//
//   kernel k(x, t: f32[4096], y) {                      kernel k(x, y) {
//     for grid g in 0..64 {                               for grid g in 0..64 {
//       ... t[g * 64 + i] ... } }                ->         allocate t: f32[64] in workgroup { ... t[i] ... } } }
//   allocate t: f32[4096] { launch k(x, t, y) }         launch k(x, y)
//
// What a kernel allocates for itself is hoisted to its top, and goes to the host if it does not fit.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// Throws Error if a buffer cannot have the memory that it declares.
Module promote(Module module, const Target& target);

}  // namespace weir

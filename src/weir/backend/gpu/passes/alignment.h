// The entry's arrays and all allocations are taken to be aligned for the widest vector. What a kernel is given is as
// aligned as its worst launch.
#pragma once

#include <map>

#include "weir/ir/module.h"

namespace weir::gpu {

// By buffer: a power of two that divides its address.
using Alignments = std::map<std::string, Bytes>;

// Each function's, with its parameters'. It first gives each declaration in a function a name of its own.
std::map<std::string, Alignments> alignments_in(Module& module, Bytes widest);

// Of the element at a row-major position, in a buffer whose own alignment is `start`.
Bytes alignment_at(Bytes start, const Expr& position, Bytes element);

}  // namespace weir::gpu

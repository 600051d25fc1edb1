// Permutes the 16-byte pieces of each row of a workgroup buffer, so that the same piece of eight neighbouring rows lies
// in different banks, at no cost in bytes. It is the layout that Hopper's bulk copies write and its warpgroups read:
// the buffer is cut into panels of at most 128 bytes a row, and bits 4 to 6 of an address take the xor of bits 7 to 9.
//
//   a: f16[64, 128]   a[i, k]      ->      a: f16[2, 64, 64]   a[k / 64, i, bit_xor(k / 8 % 8, i % 8) * 8 + k % 8]
//
// The pass takes the tiles that `load_matrices` reads or `copy_bulk` fills. `pad` sees to the other buffers.
#pragma once

#include <set>

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

// It runs after `partition`.
Module swizzle(Module module, const Target& target);

namespace gpu {

// Those in workgroup memory that are only indexed, have whole groups of eight rows of a multiple of 32 bytes, and are
// not swizzled yet.
std::set<std::string> swizzlable_buffers(Function& kernel);

Bytes panel_bytes(const Buffer& buffer);
void swizzle_buffer(Function& kernel, const std::string& name);

}  // namespace gpu
}  // namespace weir

// Narrow weights take several operations to widen, which each tile of pixels would repeat. With many pixels, a kernel
// first widens its columns of them into its scratch, where whole tiles read them. The few pixels that fill no tile,
// such as the one of a decoding step, widen them in registers.
#pragma once

#include "weir/backend/cpu/tile.h"

namespace weir {

// The scratch that it takes, or 0 if the nest has no such weights or the target no cache for them.
Bytes unpacked_bytes(const Nest& nest, const Reduction& reduction, const Target& target);

// Fills the scratch, if the call has a whole tile.
Block unpack_weights(const Nest& nest, const Reduction& reduction, const Tile& tile);

Reduction with_unpacked_weights(const Nest& nest, Reduction reduction);

}  // namespace weir

// A product with few pixels passes over its partner once for each tile of channels, and takes only a piece of each row.
// Where the partner is as long as a KV cache, the sum goes in blocks of rows that fit the first cache, so memory is
// read once and in order. The output holds the sums from one block to the next.
#pragma once

#include "weir/backend/cpu/tile.h"

namespace weir {

// The nest with one more outer axis, each step of which adds to the sums as a call would. Nothing if that would not
// pay.
std::optional<Nest> in_depth_blocks(const Nest& nest, const Tile& tile);

// Of the body of such a nest's kernel.
void keep_sums_in_output(const Nest& nest, Block& body);

}  // namespace weir

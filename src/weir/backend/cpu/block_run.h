// One step of a tile whose term is that of graph/blocks.h. It takes a whole run of products into integer sums, with
// each word's codes unpacked once for all pixels, and then scales those sums into the accumulators.
#pragma once

#include "weir/backend/cpu/lets.h"
#include "weir/backend/cpu/tile.h"
#include "weir/graph/blocks.h"

namespace weir {

// Nothing unless the nest has such a term, with the data the same for all lanes and the codes the same for all pixels.
std::optional<Tile> tile_for_blocks(const Nest& nest, const Reduction& reduction, const Target& target);

// Gives a formula of the nest in the lanes of one accumulator.
using InCell = std::function<Expr(const Expr& e, size_t cell)>;

// Each accumulator with its run added. They are in the order in which they are best computed.
std::vector<Expr> with_block_run(const Reduction& reduction, const Tile& tile, std::vector<Expr> accumulators,
                                 const InCell& in_cell, Lets& named);

}  // namespace weir

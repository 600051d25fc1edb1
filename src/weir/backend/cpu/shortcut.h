// A register tile of a nest that has a shortcut (graph/sums.h).
#pragma once

#include "weir/backend/cpu/grid.h"

namespace weir {

// Stores the tile's outputs by the shortcut. If any of its values was not finite, `whole` then stores them again.
Block lower_shortcut(const Nest& nest, const Expr& shortcut, int lanes, const GridPosition& at, Block whole);

}  // namespace weir

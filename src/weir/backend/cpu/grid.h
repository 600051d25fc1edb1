// One register tile: a grid of accumulators that start, gather their terms over the window, and go through the
// epilogue to the output.
#pragma once

#include "weir/backend/cpu/packing.h"
#include "weir/backend/cpu/staging_copy.h"
#include "weir/ir/widen.h"

namespace weir {

// What all tiles of one segment of the lane axis share.
struct Columns {
  struct Column {
    int64_t channel = 0;  // the first, counted from the tile's
    int channels = 1;
    int lanes = 1;  // Of its accumulators. More than `channels` where padded weights make the others harmless.
  };
  std::vector<Column> columns;
  std::optional<Dot> dot;
  std::optional<PackedWeights> weights;
};

Columns columns_of(const Nest& nest, const Reduction& reduction, const Tile& tile, const Segment& segment);

struct GridPosition {
  Tiles pixels;
  Tiles channels;
  Ranges ranges;
};

// Binds the nest's pixel and lane axes to an output that is so far into the tile.
Bindings place_in_tile(const Nest& nest, const GridPosition& at, int pixel, int64_t channel);

// A formula of the nest, for `how.lanes` neighbouring channels from a place. Guards are decided before it is widened.
Expr in_channels(const Nest& nest, const Expr& e, Bindings place, const Ranges& ranges, Widening how);

Block lower_grid(const Nest& nest, const Reduction& reduction, const Tile& tile, const Columns& columns,
                 const GridPosition& position);

}  // namespace weir

// Loops over the axes of a nest.
#pragma once

#include <functional>

#include "weir/backend/cpu/nest.h"
#include "weir/ir/module.h"
#include "weir/schedule/guards.h"

namespace weir {

// The variables of a reduction's loops over its tiles. Their steps are independent, so tasks may divide them.
inline const std::string kPixelTiles = "pixels";
inline const std::string kChannelTiles = "channels";

// A segment as the body of its loop sees it.
struct Tiles {
  Segment segment;
  Expr index;           // of the tile within the segment
  Expr first;           // position on the axis
  int64_t spacing = 1;  // on the axis, from each of a tile's positions to the next
};

Block loop_to(const std::string& name, const Expr& end, Block body);
// A loop over the live part of each of these axes of the nest, the first outermost.
Block loops_over(const Nest& nest, const std::vector<Axis>& axes, Block body);

using TileBody = std::function<Block(const Tiles&)>;

// One loop for each segment, even if it has a single tile. `ranges` gains the loop's variable, `name`. With an `end`,
// the tiles that start there or later are left out.
Block loops_over(const std::vector<Segment>& segments, const std::string& name, Ranges& ranges,
                 const std::optional<Expr>& end, const TileBody& body);

// Covers the pixels from `begin` to `end` exactly, with tiles whose widths are the powers of two below `width`. Only
// the widest repeats, so each of those widths has its code once.
Block loops_over_rest(const Axis& pixel, int64_t width, const Expr& begin, const Expr& end, Ranges& ranges,
                      const TileBody& body);

}  // namespace weir

// Loops over the axes of a nest.
#pragma once

#include <functional>

#include "weir/ir/module.h"
#include "weir/schedule/guards.h"

namespace weir {

// The variables of a reduction's loops over its tiles. Their steps are independent, so tasks may divide them.
inline const std::string kPixelTiles = "pixels";
inline const std::string kChannelTiles = "channels";

// A segment as the body of its loop sees it.
struct Tiles {
  Segment segment;
  Expr index;  // of the tile within the segment
  Expr first;  // position on the axis
};

// One loop for each segment, even if it has a single tile. `ranges` gains the loop's variable, `name`.
Block loops_over(const std::vector<Segment>& segments, const std::string& name, Ranges& ranges,
                 const std::function<Block(const Tiles&)>& body);

}  // namespace weir

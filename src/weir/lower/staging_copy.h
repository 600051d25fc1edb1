// Fills the scratch buffer that tile/staging.h describes, and reads from it.
#pragma once

#include "weir/lower/loops.h"
#include "weir/tile/tile.h"

namespace weir {

class StagingCopy {
 public:
  // For one tile of pixels. `type` is that of a whole vector of the dot's operands.
  StagingCopy(const Staging& staging, const Tiles& pixels, Type type);

  Block copy(const Ranges& ranges) const;

  // One dot's neighbouring operands for a pixel of the tile, in every lane, as a function of the window's axes.
  Expr operands(int pixel) const;

 private:
  Expr row_start() const;
  Block write(int64_t begin, int64_t end, const Expr& value) const;

  const Staging& staging_;
  Tiles pixels_;
  Type type_;
};

}  // namespace weir

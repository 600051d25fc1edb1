// Fills the scratch buffer that backend/cpu/staging.h describes, and reads from it.
#pragma once

#include "weir/backend/cpu/loops.h"
#include "weir/backend/cpu/tile.h"

namespace weir {

class StagingCopy {
 public:
  // For one tile of pixels.
  StagingCopy(const Staging& staging, const Tiles& pixels, const Dot& dot);

  Block copy(const Ranges& ranges) const;

  // One dot's neighbouring operands for a pixel of the tile, in every lane, as a function of the window's axes.
  Expr operands(int pixel, int lanes) const;

 private:
  Expr row_start() const;
  Block write(const Expr& origin, int64_t begin, int64_t end, const Expr& value) const;

  const Staging& staging_;
  Tiles pixels_;
  const Dot& dot_;
};

}  // namespace weir

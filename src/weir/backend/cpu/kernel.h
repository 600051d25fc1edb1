// A nest and its tile, as a function. Its parameters are, in order: the sources, `out`, `sums` if it accumulates,
// `staged` if its tile has scratch, its constants, and y if it depends on that.
#pragma once

#include "weir/backend/cpu/tile.h"

namespace weir {

inline const std::string kSums = "sums";
inline const std::string kStaged = "staged";

struct Kernel {
  Function function;  // It has no name yet, and no constant is part of it, so that equal layers can share it.
  std::vector<Constant> constants;
  bool takes_step = false;
};

Kernel lower_kernel(const Nest& planned, const Tile& tile);

}  // namespace weir

// Places any number of groups in n log n time, as a heap would: in order of time, each takes the smallest gap that
// holds it. A group keeps all its bytes from its first block's birth to its last one's death.
#pragma once

#include "weir/placement/placement.h"

namespace weir {

// Each group as one block, at offset 0.
std::vector<MemoryBlock> outlines_of(std::span<const BlockGroup> groups);

// The better of a sweep forwards in time and one backwards.
Placement place_by_sweep(std::span<const BlockGroup> groups);

}  // namespace weir

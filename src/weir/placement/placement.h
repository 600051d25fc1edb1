// Gives offsets to blocks so that no two that are alive at once overlap.
//
// Blocks come in groups that keep their distances. A tensor that must stay in one piece is a group with a block for
// each row; as its rows die, other blocks can take their bytes:
//
//   address ^  22222222
//           |  11111 bbbbbb
//           |  00 aaaaaaaaa
//           +--------------> time
#pragma once

#include <span>
#include <vector>

#include "weir/support/sizes.h"

namespace weir {

// From time `first` to time `last`, both included.
struct Lifetime {
  int64_t first = 0;
  int64_t last = 0;

  bool operator==(const Lifetime&) const = default;
};

struct MemoryBlock {
  Bytes size = 0;
  Lifetime life;
  Bytes offset = 0;  // from the start of its group
};

struct BlockGroup {
  std::vector<MemoryBlock> blocks;
  Bytes alignment = 1;
};

struct Placement {
  std::vector<Bytes> offsets;  // one for each group
  Bytes size = 0;
  Bytes lower_bound = 0;  // The most bytes that are alive at once. No placement is smaller.
};

// The most bytes that are alive at once, in each of some periods that follow one another.
std::vector<Bytes> peaks_during(std::span<const BlockGroup> groups, std::span<const Lifetime> periods);

// Placement::lower_bound, without the search.
Bytes peak_bytes(std::span<const BlockGroup> groups);

// The same groups give the same placement.
Placement place(std::span<const BlockGroup> groups);

}  // namespace weir

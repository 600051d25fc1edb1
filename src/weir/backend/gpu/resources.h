// What a launch's pieces take of a workgroup's memory and of its threads' registers, and the barriers between them.
#pragma once

#include "weir/backend/gpu/launch.h"

namespace weir::gpu {

struct Resources {
  Bytes workgroup = 0;  // the most at once
  Bytes staged = 0;     // those of them that hold chunks on their way
  Bytes registers = 0;  // the most at once, of one thread, as `promote` counts them
  Bytes packed = 0;     // likewise, if each value takes the place of its sum
  int64_t barriers = 0;
};

// `sums` has, for each piece, the bytes of its reduction's sums in one thread.
Resources resources_of(const Graph& graph, const Launch& launch, const std::vector<Bytes>& sums, int64_t threads,
                       const Gpu& gpu);

// Whether the piece is copied some steps ahead of its use.
bool is_pipelined(const Piece& piece, const Launch& launch);

}  // namespace weir::gpu

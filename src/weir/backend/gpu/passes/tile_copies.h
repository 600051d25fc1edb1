// A nest that only copies from an array to a tile, and the asynchronous instructions that do the same.
#pragma once

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/target/target.h"

namespace weir::gpu {

// for parallel AXES { to = select(guard, from, 0) }
struct TileCopy {
  std::vector<Axis> axes;
  Expr to;  // as a load
  Expr from;
  Expr guard;

  Buffer tile;
  Buffer array;
  Bytes alignment = 1;  // of the array
  Ranges ranges;        // of its axes, and of the variables around it
};

// Its indices depend on no data, and those of the tile on nothing but the axes. The caller adds the alignment.
std::optional<TileCopy> as_tile_copy(const ParallelNest& nest, const Buffers& buffers, const Ranges& ranges);

// A nest of `copy_async`, if the copy moves at least four aligned bytes at once. The tile has gained a first axis, and
// `stage` is the index on it.
std::optional<Stmt> in_vectors(const TileCopy& copy, const Expr& stage, const Gpu& gpu);

// One `copy_bulk`, if the copy fills its tile from a box, and has zeros just where that leaves the array.
std::optional<Stmt> in_bulk(const TileCopy& copy, const Expr& stage, const Slice& arrival);

}  // namespace weir::gpu

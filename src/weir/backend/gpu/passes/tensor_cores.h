// The part of `partition` that runs a product on the tensor cores. Each thread puts its sums in the order of the
// instruction's registers, which costs nothing if they are private. Then, for each step along the depth:
//
//   load_matrices(left[0 : 8], a[warp * 16 + lane % 16, step * 16 + lane / 16 * 8 : 8])
//   right[0] = w[lane / 4, step * 16 + lane % 4 * 2]  ...          what is not in rows goes lane by lane
//   mma(tiles[0 : 4], left[0 : 8], right[0 : 4])
//
// Where the target has warpgroups and the right operand is a whole tile, `warpgroup_mma` reads that in place.
#pragma once

#include "weir/backend/gpu/passes/products.h"
#include "weir/passes/names.h"

namespace weir::gpu {

// What the products of one kernel have in common.
struct ProductSetting {
  const Gpu& gpu;
  const Buffers& buffers;
  const std::map<std::string, Fragment>& held;
  std::set<std::string> swizzlable;
  FreshNames& names;
  Axis thread;
};

// What each thread does for one of them.
struct ProductWork {
  Expr takes_part;
  Block lets;
  Buffer tiles;  // its sums, in the instruction's order
  Block take;    // from where the nest has them
  Block multiply;
  Block give;
  // All threads take part, and `multiply` is a fence, products that need no register but `tiles`, and their wait.
  bool can_run_on = false;

  // These statements, between `take` and `give`.
  Block around(Block middle) const;
};

// `tiles` is as in backend/gpu/layout/products.h.
ProductWork on_tensor_cores(const Product& product, const Fragment& tiles, const ProductSetting& setting);

// The instruction adds to whole tiles, so the private slots past the edge of the sums need a value, once in the kernel.
Block start_spare_sums(const Product& product, const Fragment& tiles, const ProductSetting& setting);

}  // namespace weir::gpu

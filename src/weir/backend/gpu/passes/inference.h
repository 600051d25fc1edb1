// Gives a fragment to each nest of a kernel, and to each private buffer that lasts from one nest to another. The
// heaviest nest chooses freely. Its buffers follow it, the other nests that use them follow those, and so on:
//
//   for parallel i { for reduce j { m[i] = max(m[i], x[i, j]) } }     chooses, say, a warp for each row
//   for parallel i { m[i] = 1.0 / m[i] }                              m[i] is replicated in that warp, and so is this
//   for parallel i { for parallel k { y[i, k] = m[i] } }              the replicas spread along k
//
// Products on the tensor cores come before all others, since the instruction fixes most of their fragments. So an
// epilogue, a reduction along the rows or the next product finds the sums where they are.
#pragma once

#include <variant>

#include "weir/backend/gpu/layout/choice.h"
#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/nests.h"

namespace weir::gpu {

struct Fragments {
  std::vector<Fragment> nests;  // in order; for a product, that of its sums
  std::map<std::string, Fragment> buffers;
  std::map<size_t, Fragment> tiles;  // of each product on the tensor cores, by its place among the nests
  Gpu gpu;                           // with the limits of this kernel
};

// A buffer whose elements cannot each stay with the threads that hold them.
struct Obstacle {
  std::string buffer;
  std::string reason;
};

// The kernel's allocations are hoisted. Of them, it takes those in `held` to be private.
std::variant<Fragments, Obstacle> infer_fragments(const Module& module, Function& kernel,
                                                  const std::set<std::string>& held, const Gpu& gpu);

// Likewise for a kernel whose memories are all chosen. Throws Error for an obstacle.
Fragments fragments_of_promoted(const Module& module, Function& kernel, const Gpu& gpu);

// The workgroup memory that the kernel's own buffers may take, beside what `partition` will add for reductions.
Bytes workgroup_room(Function& kernel, const Fragments& fragments);

// The axis of the nest that each index is, if each is one that spans its dimension.
std::optional<AxisMap> axes_in(const Index& index, const Shape& shape, const ParallelNest& nest);

}  // namespace weir::gpu

// A branch whose sides may give different extents. Both then fill tensors that are large enough for either, and say how
// much of them is theirs, which the run measures.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// Like Builder::branch, which it is if the extents are the same. Types and ranks must be.
Tensors branch(Builder& b, const Tensor& condition, const Builder::Side& then, const Builder::Side& otherwise);

}  // namespace weir::ops

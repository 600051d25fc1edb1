// A branch whose sides may give different extents. The run then measures them (uneven.h).
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// Like Builder::branch, which it is if the extents are the same. Types and ranks must be.
Tensors branch(Builder& b, const Tensor& condition, const Builder::Side& then, const Builder::Side& otherwise);

}  // namespace weir::ops

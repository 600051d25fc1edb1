// Boxes whose corner comes from data. `corner` has an integer for each axis, and a box that would stick out moves back
// inside.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

Tensor dynamic_slice(Builder& b, const Tensor& x, const Tensor& corner, const Extents& shape);

// x with `patch` written over a box.
Tensor dynamic_update(Builder& b, const Tensor& x, const Tensor& patch, const Tensor& corner);

}  // namespace weir::ops

// A routine's results have one shape, whichever side or step gives them. Tensors whose extents differ therefore pass
// through it at their bounds, with their extents beside them for the run to measure.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

struct UnevenAxis {
  size_t result = 0;
  size_t axis = 0;
  Interval range;
};

// Each range holds both extents. There are none if the tensors differ in more than their extents.
std::vector<UnevenAxis> uneven_axes(const Tensors& these, const Tensors& those);

// The results at their bounds on the uneven axes, and then the extent of each such axis. A run is refused if one lies
// outside its range.
Tensors evened(Builder& b, Tensors results, const std::vector<UnevenAxis>& uneven);
// The inverse.
Tensors trimmed(Builder& b, Tensors results, const std::vector<UnevenAxis>& uneven);

}  // namespace weir::ops

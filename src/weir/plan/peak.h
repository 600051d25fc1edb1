// What is in a plan's workspace at the moment when it is fullest.
#pragma once

#include "weir/plan/plan.h"

namespace weir {

struct LiveRows {
  TensorId tensor;
  int64_t rows = 0;
  Bytes bytes = 0;
};

// Largest first. Kernels' scratch and partial sums are not among them.
std::vector<LiveRows> rows_at_peak(const Plan& plan);

}  // namespace weir

// The bytes that kernels load and store. A register tile loads its weights again for each tile of pixels, and its data
// again for each tile of channels, so these are many times the sizes of the tensors.
#pragma once

#include <map>

#include "weir/plan/kernel_plan.h"

namespace weir {

struct Traffic {
  std::map<TensorId, double> tensors;
  double scratch = 0;  // with any partial sums
  double weights = 0;  // where they are stored

  void add(const Traffic& other, double times);
};

// Of one call.
Traffic traffic_of(const Graph& graph, const Stage& stage, const KernelPlan& kernel);

// The cycles by which each byte of the bank's traffic is slower than in the target's fastest memory, whose speed the
// kernels' own cycles assume.
double stall_per_byte(const Target& target, const Bank& bank);

}  // namespace weir

// A GPU's own instructions in CUDA: each is a call of a small function that holds its PTX. For a GPU that is older than
// sm_80, those that the target `cuda` uses have a slow form on shuffles and plain loads.
#pragma once

#include "weir/emit/c_expr.h"
#include "weir/emit/gpu/cuda_tensor_maps.h"

namespace weir {

// Throws Error if the target lacks the instruction.
std::string cuda_intrinsic(const Intrinsic& intrinsic, const std::vector<TensorMap>& maps, const Target& target,
                           const CExprPrinter& printer, CHelpers& helpers);

}  // namespace weir

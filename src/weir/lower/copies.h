// Plain copies. One function for each element type serves all lengths.
#pragma once

#include "weir/graph/graph.h"
#include "weir/passes/library.h"
#include "weir/target/target.h"

namespace weir {

// The extent that a buffer claims if its function serves every length.
constexpr int64_t kAnyLength = INT32_MAX;

// A call, or nothing for no elements.
Block copy_elements(Scalar type, const Expr& count, const Place& from, const Place& to, Library& library);

// Likewise, in the way that the target has. A CPU stops after the last live element.
Block copy_tensor(const Tensor& tensor, const Place& from, const Place& to, const Target& target, Library& library);

}  // namespace weir

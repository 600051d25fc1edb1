// Plain copies. One function for each element type serves all lengths.
#pragma once

#include "weir/passes/library.h"
#include "weir/target/target.h"

namespace weir {

// The extent that a buffer claims if its function serves every length.
constexpr int64_t kAnyLength = INT32_MAX;

// A call, or nothing for no elements.
Block copy_elements(Scalar type, int64_t count, const Place& from, const Place& to, Library& library);

// Likewise, in the way that the target has.
Block copy_tensor(Scalar type, const Shape& shape, const Place& from, const Place& to, const Target& target,
                  Library& library);

}  // namespace weir

// Plain copies. One function for each element type serves all lengths.
#pragma once

#include "weir/passes/library.h"

namespace weir {

// The extent that a buffer claims if its function serves every length.
constexpr int64_t kAnyLength = INT32_MAX;

// A call, or nothing for no elements.
Block copy_elements(Scalar type, int64_t count, const Place& from, const Place& to, Library& library);

}  // namespace weir

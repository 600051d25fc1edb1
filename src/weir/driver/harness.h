// A C `main` for generated code, which calls it through NAME.h as a user would:
//
//   harness run INPUTS RESULTS     RESULTS gets the outputs
//   harness time INPUTS RESULTS    RESULTS gets a double for each timed inference, in seconds
//
// The files hold raw arrays, end to end. Each array and the workspace is a heap block of its own, of exactly the stated
// size, so that AddressSanitizer sees any stray access; and starts as junk, so that a read before a write shows.
#pragma once

#include <string>

#include "weir/emit/interface.h"

namespace weir {

std::string harness_source(const Interface& interface);

}  // namespace weir

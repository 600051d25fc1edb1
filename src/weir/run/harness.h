// The part of a test program that calls a model through NAME.h, as a user would. It is the same on this machine and on
// a board. The C before it provides <string.h> and
//
//   void require(int holds, const char *problem);      stops the program, unless it holds
//   void *allocate(size_t size, size_t alignment);
//
// and the C after it calls `prepare()` once, fills the first INPUTS of `arrays`, calls `infer()`, and finds the results
// in the next OUTPUTS. If CONSUMES_INPUTS, it fills them again before another inference. A file of weights counts as
// the last input.
#pragma once

#include <string>

#include "weir/emit/interface.h"

namespace weir {

// The hyphen keeps it apart from any model's NAME.c.
inline constexpr std::string_view kHarnessSource = "weir-harness.c";

std::string model_calls(const Interface& interface);

}  // namespace weir

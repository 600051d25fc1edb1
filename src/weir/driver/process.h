#pragma once

#include <string>
#include <vector>

namespace weir {

// Runs a program, found through PATH, and waits for it. No shell is involved, so arguments need no quoting. Unless it
// exits with 0, throws an Error that says how it ended and holds what it printed.
void run_program(std::vector<std::string> command);

}  // namespace weir

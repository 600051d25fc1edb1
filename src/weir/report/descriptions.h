// JSON for the Python and CMake packages, which ask the `weir` that they were installed with.
#pragma once

#include "weir/driver/compile.h"

namespace weir {

// The rewritten graph: its tensors, its parts' formulas, and their propagators as tables of rows. docs/python.md lists
// the keys.
std::string graph_as_json(const std::filesystem::path& model, const Options& options);

// What it takes to build a target's code: `machine`, `language`, `cflags`, `microcontroller` and `runs_here`.
std::string target_as_json(const Target& target);

}  // namespace weir

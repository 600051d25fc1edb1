// What --threads and --pool mean on a target.
#pragma once

#include "weir/driver/compile.h"
#include "weir/ir/module.h"
#include "weir/plan/threads.h"

namespace weir {

// A run keeps a record of each of its threads on the stack.
constexpr int64_t kMostThreads = 64;

// Throws Error if the target cannot have them.
void check_threads(const Options& options);

Threading threading_for(const Options& options);

// Of a module after the passes. Gives a notice if it has no use for the threads.
void describe_threads(const Module& module, const Options& options, Interface& interface);

}  // namespace weir

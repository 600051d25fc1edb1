// A model's share of each memory in a target file, by the exact sizes of the finished module.
#pragma once

#include "weir/emit/interface.h"
#include "weir/passes/library.h"
#include "weir/target/target.h"

namespace weir {

// Fills in the interface's regions; its workspace and any file of weights are known already. A constant lies in its
// planned bank unless packing has filled that. Throws Error if a memory overflows.
void assign_regions(const Module& module, const BanksOfWeights& planned, const Target& target, Interface& interface);

}  // namespace weir

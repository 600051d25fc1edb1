// Passes by name, and those that a compile for a CPU runs, in order.
#pragma once

#include <span>
#include <string_view>

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

struct Pass {
  std::string_view name;
  Module (*run)(Module module, const Target& target);
  bool needs_threads = false;  // A compile for one thread leaves it out.
};

std::span<const Pass> cpu_passes();

// Runs the pass and verifies its result. Throws an Error that names the pass.
Module run_verified(const Pass& pass, Module module, const Target& target);

}  // namespace weir

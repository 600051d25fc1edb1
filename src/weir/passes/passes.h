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
};

std::span<const Pass> cpu_passes();

}  // namespace weir

#include "weir/passes/workspace.h"

#include <algorithm>
#include <map>

#include "weir/passes/ranges.h"
#include "weir/support/error.h"

namespace weir {
namespace {

struct Meter {
  Bytes alignment = 1;
  std::map<std::string, Bytes> callees;  // the peak of each function's allocations
  Ranges ranges;

  Bytes held_by(const Stmt& stmt) const {
    if (const auto* call = std::get_if<Call>(&stmt)) return callees.at(call->function);
    const auto* allocate = std::get_if<Allocate>(&stmt);
    if (allocate == nullptr || allocate->buffer.memory != Memory::global) return 0;
    return round_up(bytes_of(at_largest(allocate->buffer, ranges)), alignment);
  }

  Bytes peak(const Block& block) {
    Bytes most = 0;
    for (const Stmt& stmt : block) {
      learn_range(stmt, ranges);
      const Bytes own = held_by(stmt);
      most = std::max(most, own);
      for_each_block(stmt, [&](const Block& inner) { most = std::max(most, checked_add(own, peak(inner))); });
    }
    return most;
  }
};

}  // namespace

Module workspace(Module module, const Target& target) {
  Meter meter{target.alignment};
  for (Function& function : module.functions) {
    meter.ranges.clear();
    at_place("function " + function.name, [&] {
      const Bytes peak = meter.peak(function.body);
      const Buffer* given = workspace_of(function);
      meter.callees[function.name] = peak;
      if (!function.external) function.workspace = checked_add(peak, given != nullptr ? bytes_of(*given) : 0);
    });
  }
  return module;
}

}  // namespace weir

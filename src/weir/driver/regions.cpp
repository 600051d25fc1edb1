#include "weir/driver/regions.h"

#include <algorithm>

#include "weir/support/error.h"

namespace weir {
namespace {

void check_fits(std::string_view what, Bytes bytes, const Bank& bank) {
  if (bytes > bank.size) fail("{} needs {} bytes, but the memory {} has {}", what, bytes, bank.name, bank.size);
}

// A long constant is printed as a string, which ends in a zero.
Bytes footprint(const Constant& constant, Bytes alignment) {
  return round_up(std::ssize(constant.data.bytes()) + 1, alignment);
}

std::vector<Region> weight_stores(const Module& module, const BanksOfWeights& planned, const Target& target) {
  std::vector<const Constant*> weights;
  Bytes total = 0;
  for (const Constant& constant : module.constants) {
    if (!planned.contains(constant.name)) continue;
    weights.push_back(&constant);
    total += footprint(constant, target.alignment);
  }
  std::ranges::stable_sort(
      weights, {}, [&](const Constant* it) { return std::pair(planned.at(it->name), -std::ssize(it->data.bytes())); });

  const std::vector<Bank>& banks = target.weight_banks;
  std::vector<Region> stores;
  stores.reserve(banks.size());
  for (const Bank& bank : banks) stores.push_back({bank.name, bank.section});
  for (const Constant* constant : weights) {
    const Bytes bytes = footprint(*constant, target.alignment);
    size_t bank = planned.at(constant->name);
    for (size_t tried = 1; stores[bank].size + bytes > banks[bank].size; ++tried) {
      if (tried == banks.size()) {
        fail("its weights need {}, and do not fit the target's memories for weights: none has room for {} more",
             size_text(total), size_text(bytes));
      }
      bank = (bank + 1) % banks.size();
    }
    stores[bank].size += bytes;
    stores[bank].constants.insert(constant->name);
  }
  return stores;
}

}  // namespace

void assign_regions(const Module& module, const BanksOfWeights& planned, const Target& target, Interface& interface) {
  if (!target.tensor_banks.empty()) {
    check_fits("the workspace", interface.workspace, target.tensor_banks.front());
    interface.workspace_section = target.tensor_banks.front().section;
  }
  if (target.weight_banks.empty()) return;
  if (interface.weights_file)
    return check_fits("the file of weights", *interface.weights_file, target.weight_banks.front());
  interface.weight_stores = weight_stores(module, planned, target);
}

}  // namespace weir

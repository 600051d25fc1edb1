// Shares a plan's blocks out among several memories. From the fastest bank on, each takes the items with the most
// traffic for the room and time that they occupy, for as long as a real placement fits it. The slowest takes the rest.
#pragma once

#include "weir/placement/placement.h"
#include "weir/target/target.h"

namespace weir {

// Groups that lie in one bank: the rows of a tensor, or a cascade's scratch and sums.
struct BankItem {
  std::vector<size_t> groups;
  double traffic = 0;
  bool in_workspace = false;  // It must lie in the first bank, where the caller looks for it.
};

struct BankPlacement {
  std::vector<size_t> banks;   // by group
  std::vector<Bytes> offsets;  // by group, in its bank
  std::vector<Bytes> sizes;    // by bank
  Bytes shortfall = 0;         // by how much the banks overflow; if they do, the offsets may be missing
};

BankPlacement place_in_banks(std::span<const BlockGroup> groups, const std::vector<BankItem>& items,
                             const std::vector<Bank>& banks);

}  // namespace weir

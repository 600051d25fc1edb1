#include "weir/plan/tensor_banks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace weir {
namespace {

// The live bytes at each time, as a tree whose nodes each hold their span's peak, so that a change takes log time.
class Profile {
 public:
  explicit Profile(int64_t duration)
      : leaves_(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(duration)))),
        added_(2 * leaves_),
        peaks_(2 * leaves_) {}

  void add(Lifetime life, Bytes bytes) { add(life, bytes, 1, {0, leaves_ - 1}); }
  Bytes peak() const { return peaks_[1]; }

 private:
  void add(Lifetime life, Bytes bytes, int64_t node, Lifetime span) {
    if (life.last < span.first || span.last < life.first) return;
    if (life.first <= span.first && span.last <= life.last) {
      added_[node] += bytes;
      peaks_[node] += bytes;
      return;
    }
    const int64_t middle = std::midpoint(span.first, span.last);
    add(life, bytes, 2 * node, {span.first, middle});
    add(life, bytes, 2 * node + 1, {middle + 1, span.last});
    peaks_[node] = added_[node] + std::max(peaks_[2 * node], peaks_[2 * node + 1]);
  }

  int64_t leaves_;
  std::vector<Bytes> added_;  // throughout the node's span
  std::vector<Bytes> peaks_;
};

class Landlord {
 public:
  Landlord(std::span<const BlockGroup> groups, const std::vector<Bank>& banks) : groups_(groups), banks_(banks) {
    for (const BlockGroup& group : groups) {
      for (const MemoryBlock& block : group.blocks) duration_ = std::max(duration_, block.life.last + 1);
    }
  }

  std::vector<MemoryBlock> blocks_of(const BankItem& item) const {
    std::vector<MemoryBlock> blocks;
    for (const size_t group : item.groups) std::ranges::copy(groups_[group].blocks, std::back_inserter(blocks));
    return blocks;
  }

  // Tenants are served in their order.
  BankPlacement place_all(std::vector<BankItem> waiting) const {
    BankPlacement banked{std::vector<size_t>(groups_.size()), std::vector<Bytes>(groups_.size()),
                         std::vector<Bytes>(banks_.size())};
    std::stable_partition(waiting.begin(), waiting.end(), [](const BankItem& item) { return item.in_workspace; });
    std::vector<size_t> order(banks_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t bank) { return banks_[bank].cycles_per_byte(); });
    for (const size_t bank : order) {
      const auto [admitted, rest] = fill(bank, bank == order.back(), waiting, banked);
      for (const size_t group : admitted) banked.banks[group] = bank;
      banked.shortfall += std::max<Bytes>(0, banked.sizes[bank] - banks_[bank].size);
      waiting = rest;
    }
    return banked;
  }

 private:
  struct Admission {
    std::vector<size_t> groups;
    std::vector<BankItem> refused;
  };

  Admission admit(size_t bank, Bytes room, const std::vector<BankItem>& waiting) const {
    Admission admission;
    Profile used(duration_);
    for (const BankItem& item : waiting) {
      const std::vector<MemoryBlock> blocks = blocks_of(item);
      for (const MemoryBlock& block : blocks) used.add(block.life, block.size);
      if (item.in_workspace ? bank == 0 : used.peak() <= room) {
        admission.groups.insert(admission.groups.end(), item.groups.begin(), item.groups.end());
      } else {
        for (const MemoryBlock& block : blocks) used.add(block.life, -block.size);
        admission.refused.push_back(item);
      }
    }
    return admission;
  }

  // Live bytes only bound what a placement needs, so a bank may have to admit fewer items than they allow.
  Admission fill(size_t bank, bool takes_all, const std::vector<BankItem>& waiting, BankPlacement& banked) const {
    const Bytes size = banks_[bank].size;
    for (Bytes room = takes_all ? INT64_MAX : size;;) {
      Admission admission = admit(bank, room, waiting);
      std::vector<BlockGroup> groups;
      groups.reserve(admission.groups.size());
      for (const size_t group : admission.groups) groups.push_back(groups_[group]);
      const Bytes live = peak_bytes(groups);
      banked.sizes[bank] = live;
      if (live > size) return admission;

      const Placement placement = place(groups);
      banked.sizes[bank] = placement.size;
      for (size_t i = 0; i < groups.size(); ++i) banked.offsets[admission.groups[i]] = placement.offsets[i];
      if (placement.size <= size || takes_all || room < 0) return admission;
      room = std::min(room, live) - std::max(placement.size - size, size / kRetreat);
    }
  }

  std::span<const BlockGroup> groups_;
  const std::vector<Bank>& banks_;
  int64_t duration_ = 0;
};

template <typename Merit>
std::vector<BankItem> best_first(const std::vector<BankItem>& items, Merit merit) {
  std::vector<std::pair<double, size_t>> ranks;
  ranks.reserve(items.size());
  for (const BankItem& item : items) ranks.emplace_back(-merit(item), ranks.size());
  std::ranges::sort(ranks);
  std::vector<BankItem> sorted;
  sorted.reserve(items.size());
  for (const auto& [rank, index] : ranks) sorted.push_back(items[index]);
  return sorted;
}

}  // namespace

BankPlacement place_in_banks(std::span<const BlockGroup> groups, const std::vector<BankItem>& items,
                             const std::vector<Bank>& banks) {
  const Landlord landlord(groups, banks);
  const auto density = [&](const BankItem& item) {
    double area = 1;
    for (const auto& [size, life, offset] : landlord.blocks_of(item))
      area += static_cast<double>(size) * static_cast<double>(life.last - life.first + 1);
    return item.traffic / area;
  };
  BankPlacement fast = landlord.place_all(best_first(items, density));
  if (fast.shortfall == 0 || banks.size() == 1) return fast;

  // Small and busy items may have taken the only room that a large one fits.
  const auto size = [&](const BankItem& item) {
    return static_cast<double>(peak_bytes(std::array{BlockGroup{landlord.blocks_of(item)}}));
  };
  BankPlacement tight = landlord.place_all(best_first(items, size));
  return tight.shortfall < fast.shortfall ? tight : fast;
}

}  // namespace weir

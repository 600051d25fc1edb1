#include "weir/cascade/tensor_banks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace weir {
namespace {

// When a placement overflows, the next try leaves free at least one part in this many more.
constexpr int64_t kRetreat = 32;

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

  std::vector<MemoryBlock> blocks_of(const Tenant& tenant) const {
    std::vector<MemoryBlock> blocks;
    for (const size_t group : tenant.groups) std::ranges::copy(groups_[group].blocks, std::back_inserter(blocks));
    return blocks;
  }

  // Tenants are served in their order.
  Tenancy place_all(std::vector<Tenant> waiting) const {
    Tenancy tenancy{std::vector<size_t>(groups_.size()), std::vector<Bytes>(groups_.size()),
                    std::vector<Bytes>(banks_.size())};
    std::stable_partition(waiting.begin(), waiting.end(), [](const Tenant& tenant) { return tenant.in_workspace; });
    std::vector<size_t> order(banks_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t bank) { return banks_[bank].cycles_per_byte(); });
    for (const size_t bank : order) {
      const auto [admitted, rest] = fill(bank, bank == order.back(), waiting, tenancy);
      for (const size_t group : admitted) tenancy.banks[group] = bank;
      tenancy.shortfall += std::max<Bytes>(0, tenancy.sizes[bank] - banks_[bank].size);
      waiting = rest;
    }
    return tenancy;
  }

 private:
  struct Admission {
    std::vector<size_t> groups;
    std::vector<Tenant> refused;
  };

  Admission admit(size_t bank, Bytes room, const std::vector<Tenant>& waiting) const {
    Admission admission;
    Profile used(duration_);
    for (const Tenant& tenant : waiting) {
      const std::vector<MemoryBlock> blocks = blocks_of(tenant);
      for (const MemoryBlock& block : blocks) used.add(block.life, block.size);
      if (tenant.in_workspace ? bank == 0 : used.peak() <= room) {
        admission.groups.insert(admission.groups.end(), tenant.groups.begin(), tenant.groups.end());
      } else {
        for (const MemoryBlock& block : blocks) used.add(block.life, -block.size);
        admission.refused.push_back(tenant);
      }
    }
    return admission;
  }

  // Live bytes only bound what a placement needs, so a bank may have to admit fewer tenants than they allow.
  Admission fill(size_t bank, bool takes_all, const std::vector<Tenant>& waiting, Tenancy& tenancy) const {
    const Bytes size = banks_[bank].size;
    for (Bytes room = takes_all ? INT64_MAX : size;;) {
      Admission admission = admit(bank, room, waiting);
      std::vector<BlockGroup> groups;
      groups.reserve(admission.groups.size());
      for (const size_t group : admission.groups) groups.push_back(groups_[group]);
      const Bytes live = peak_bytes(groups);
      tenancy.sizes[bank] = live;
      if (live > size) return admission;

      const Placement placement = place(groups);
      tenancy.sizes[bank] = placement.size;
      for (size_t i = 0; i < groups.size(); ++i) tenancy.offsets[admission.groups[i]] = placement.offsets[i];
      if (placement.size <= size || takes_all || room < 0) return admission;
      room = std::min(room, live) - std::max(placement.size - size, size / kRetreat);
    }
  }

  std::span<const BlockGroup> groups_;
  const std::vector<Bank>& banks_;
  int64_t duration_ = 0;
};

template <typename Merit>
std::vector<Tenant> best_first(const std::vector<Tenant>& tenants, Merit merit) {
  std::vector<std::pair<double, size_t>> ranks;
  ranks.reserve(tenants.size());
  for (const Tenant& tenant : tenants) ranks.emplace_back(-merit(tenant), ranks.size());
  std::ranges::sort(ranks);
  std::vector<Tenant> sorted;
  sorted.reserve(tenants.size());
  for (const auto& [rank, index] : ranks) sorted.push_back(tenants[index]);
  return sorted;
}

}  // namespace

Tenancy place_in_banks(std::span<const BlockGroup> groups, const std::vector<Tenant>& tenants,
                       const std::vector<Bank>& banks) {
  const Landlord landlord(groups, banks);
  const auto density = [&](const Tenant& tenant) {
    double area = 1;
    for (const auto& [size, life, offset] : landlord.blocks_of(tenant))
      area += static_cast<double>(size) * static_cast<double>(life.last - life.first + 1);
    return tenant.traffic / area;
  };
  Tenancy fast = landlord.place_all(best_first(tenants, density));
  if (fast.shortfall == 0 || banks.size() == 1) return fast;

  // Small and busy tenants may have taken the only room that a large one fits.
  const auto size = [&](const Tenant& tenant) {
    return static_cast<double>(peak_bytes(std::array{BlockGroup{landlord.blocks_of(tenant)}}));
  };
  Tenancy tight = landlord.place_all(best_first(tenants, size));
  return tight.shortfall < fast.shortfall ? tight : fast;
}

}  // namespace weir

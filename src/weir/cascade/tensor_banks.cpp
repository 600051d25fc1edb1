#include "weir/cascade/tensor_banks.h"

#include <algorithm>
#include <numeric>

namespace weir {
namespace {

// When a placement overflows, the next try leaves free at least one part in this many more.
constexpr int64_t kRetreat = 32;

// The live bytes at each time.
using Profile = std::vector<Bytes>;

class Landlord {
 public:
  Landlord(std::span<const BlockGroup> groups, const std::vector<Bank>& banks) : groups_(groups), banks_(banks) {
    for (const BlockGroup& group : groups) {
      for (const MemoryBlock& block : group.blocks) duration_ = std::max(duration_, block.life.last + 1);
    }
  }

  Profile profile_of(const Tenant& tenant) const {
    Profile profile(duration_ + 1);
    for (const size_t group : tenant.groups) {
      for (const MemoryBlock& block : groups_[group].blocks) {
        profile[block.life.first] += block.size;
        profile[block.life.last + 1] -= block.size;
      }
    }
    std::partial_sum(profile.begin(), profile.end(), profile.begin());
    return profile;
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
    Profile used(duration_ + 1);
    for (const Tenant& tenant : waiting) {
      Profile with = profile_of(tenant);
      std::ranges::transform(with, used, with.begin(), std::plus());
      if (tenant.in_workspace ? bank == 0 : std::ranges::max(with) <= room) {
        admission.groups.insert(admission.groups.end(), tenant.groups.begin(), tenant.groups.end());
        used = std::move(with);
      } else {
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
    const Profile profile = landlord.profile_of(tenant);
    return tenant.traffic / std::accumulate(profile.begin(), profile.end(), 1.0);
  };
  Tenancy fast = landlord.place_all(best_first(tenants, density));
  if (fast.shortfall == 0 || banks.size() == 1) return fast;

  // Small and busy tenants may have taken the only room that a large one fits.
  const auto size = [&](const Tenant& tenant) {
    return static_cast<double>(std::ranges::max(landlord.profile_of(tenant)));
  };
  Tenancy tight = landlord.place_all(best_first(tenants, size));
  return tight.shortfall < fast.shortfall ? tight : fast;
}

}  // namespace weir

#include "weir/placement/placement.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "weir/placement/exact.h"
#include "weir/placement/sweep.h"

namespace weir {
namespace {

// The first walk stops after comparing this many pairs of blocks, which bounds its time and keeps its result
// repeatable.
constexpr int64_t kEffort = 3'000'000;
constexpr int kMostRounds = 200;
constexpr int kWalks = 5;
constexpr Bytes kNearEnough = 256;  // to within one part in so many

// The exact search gets some milliseconds, in which it cannot reach the top of a larger problem.
constexpr int64_t kExactEffort = 3'000'000;
constexpr size_t kMostExactBlocks = 400;

// The search takes memory for each group that a block meets, and time for each block that it meets. Both may grow only
// in step with the blocks, beyond what any problem is allowed.
constexpr int64_t kGroupsMet = 1 << 23;
constexpr int64_t kGroupsMetByEach = 256;
constexpr int64_t kBlocksMet = 1 << 29;
constexpr int64_t kBlocksMetByEach = 2048;

struct Span {
  Bytes begin = 0;
  Bytes end = 0;
};

// If a group starts at offset 0 and `other` at offset x, they collide when x lies strictly inside `distances`.
struct Conflict {
  size_t other = 0;
  Span distances;
};

// What one group can collide with. A tight plan has millions of pairs of single rows, so those go without their
// distances.
struct Rivals {
  std::vector<Conflict> conflicts;
  std::vector<uint32_t> singles;  // the other groups, where both have just one block
};

using Conflicts = std::vector<Rivals>;

Span distances_between(const MemoryBlock& own, const MemoryBlock& other) {
  return {own.offset - other.offset - other.size, own.offset + own.size - other.offset};
}

struct Member {
  size_t group = 0;
  MemoryBlock block;
};

// Sorted by birth, without the blocks that take no room.
std::vector<Member> members_of(std::span<const BlockGroup> groups) {
  std::vector<Member> members;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (const MemoryBlock& block : groups[group].blocks) {
      if (block.size > 0) members.push_back({group, block});
    }
  }
  std::ranges::stable_sort(members, {}, [](const Member& member) { return member.block.life.first; });
  return members;
}

// Widens `span` by `other`, if the two overlap.
bool join(Span& span, Span other) {
  if (other.begin >= span.end || span.begin >= other.end) return false;
  span = {std::min(span.begin, other.begin), std::max(span.end, other.end)};
  return true;
}

// The rows of a tensor come one after another, and their conflicts with one group join into one.
void note(std::vector<Conflict>& conflicts, size_t other, Span distances) {
  const bool joined =
      !conflicts.empty() && conflicts.back().other == other && join(conflicts.back().distances, distances);
  if (!joined) conflicts.push_back({other, distances});
}

Conflicts conflicts_of(std::span<const BlockGroup> groups, const std::vector<Member>& members) {
  Conflicts result(groups.size());
  std::vector<Member> alive;  // sorted by group, then offset
  for (const Member& member : members) {
    const MemoryBlock& own = member.block;
    const bool single = groups[member.group].blocks.size() == 1;
    std::erase_if(alive, [&](const Member& old) { return old.block.life.last < own.life.first; });
    for (const auto& [group, block] : alive) {
      if (group == member.group) continue;
      if (single && groups[group].blocks.size() == 1) {
        result[member.group].singles.push_back(static_cast<uint32_t>(group));
        result[group].singles.push_back(static_cast<uint32_t>(member.group));
      } else {
        note(result[member.group].conflicts, group, distances_between(own, block));
        note(result[group].conflicts, member.group, distances_between(block, own));
      }
    }
    const auto key = [](const Member& of) { return std::pair(of.group, of.block.offset); };
    alive.insert(std::ranges::upper_bound(alive, key(member), {}, key), member);
  }
  for (auto& [conflicts, singles] : result) {
    std::ranges::sort(conflicts, {}, [](const Conflict& c) { return std::pair(c.other, c.distances.begin); });
    std::vector<Conflict> joined;
    for (const Conflict& conflict : conflicts) note(joined, conflict.other, conflict.distances);
    conflicts = std::move(joined);
  }
  return result;
}

// For each of the blocks, how many of the others are alive at its birth, summed.
int64_t meetings(const std::vector<Member>& members, std::span<const MemoryBlock> others) {
  std::vector<int64_t> births;
  std::vector<int64_t> deaths;
  for (const MemoryBlock& other : others) {
    if (other.size == 0) continue;
    births.push_back(other.life.first);
    deaths.push_back(other.life.last);
  }
  std::ranges::sort(births);
  std::ranges::sort(deaths);
  int64_t count = 0;
  for (const Member& member : members) {
    count += std::ranges::upper_bound(births, member.block.life.first) - births.begin();
    count -= std::ranges::lower_bound(deaths, member.block.life.first) - deaths.begin();
  }
  return count;
}

bool is_too_wide_to_search(std::span<const BlockGroup> groups, const std::vector<Member>& members) {
  std::vector<MemoryBlock> blocks;
  blocks.reserve(members.size());
  for (const Member& member : members) blocks.push_back(member.block);
  return meetings(members, outlines_of(groups)) > kGroupsMet + kGroupsMetByEach * std::ssize(members) ||
         meetings(members, blocks) > kBlocksMet + kBlocksMetByEach * std::ssize(members);
}

class Search {
 public:
  Search(std::span<const BlockGroup> groups, Conflicts conflicts) : groups_(groups), conflicts_(std::move(conflicts)) {
    for (const MemoryBlock& outline : outlines_of(groups)) {
      extents_.push_back(outline.size);
      lives_.push_back(outline.life);
    }
    for (const BlockGroup& group : groups)
      first_blocks_.push_back(group.blocks.empty() ? MemoryBlock{} : group.blocks.front());
  }

  // Greedy orders first. Then, from the best of them, the groups that end up highest move up the order, again and
  // again: what was hard to fit gets an earlier pick of the gaps.
  Placement run(Bytes lower_bound) {
    std::vector<size_t> order;
    Placement best;
    for (std::vector<size_t>& candidate : greedy_orders()) {
      Placement placement = first_fit(candidate);
      if (!order.empty() && placement.size >= best.size) continue;
      best = std::move(placement);
      order = std::move(candidate);
    }
    // Where a walk ends is partly luck. So if it ends far from the bound, others set out from the best order so far.
    std::vector<size_t> best_order = order;
    for (int walk = 0; walk < kWalks && (walk == 0 || best.size > lower_bound + lower_bound / kNearEnough); ++walk) {
      order = best_order;
      Placement latest = best;
      const int64_t limit = walk == 0 ? kEffort : spent_ + kEffort / 4;
      for (int round = 0; round < kMostRounds && spent_ < limit && best.size > lower_bound; ++round) {
        order = promoted(order, latest, best.size - (best.size - lower_bound) / 8 - 1, round, walk);
        latest = first_fit(order);
        if (latest.size >= best.size) continue;
        best = latest;
        best_order = order;
      }
    }
    best.lower_bound = lower_bound;
    return best;
  }

 private:
  std::vector<std::vector<size_t>> greedy_orders() const {
    const auto by = [&](auto key) {
      std::vector<size_t> order(groups_.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, key);
      return order;
    };
    const auto duration = [&](size_t g) { return lives_[g].last - lives_[g].first + 1; };
    const auto rigid = [&](size_t g) { return groups_[g].blocks.size() > 1 ? 0 : 1; };
    return {
        by([&](size_t g) { return std::pair(-extents_[g], lives_[g].first); }),
        by([&](size_t g) { return std::pair(-extents_[g], -lives_[g].last); }),
        by([&](size_t g) { return -static_cast<double>(extents_[g]) * static_cast<double>(duration(g)); }),
        by([&](size_t g) { return std::pair(rigid(g), -duration(g)); }),
        by([&](size_t g) { return std::pair(lives_[g].first, -extents_[g]); }),
        by([&](size_t g) { return std::pair(-lives_[g].last, -extents_[g]); }),
    };
  }

  // Groups that reach above `goal` move towards the front, by a share of the way that changes from round to round.
  std::vector<size_t> promoted(const std::vector<size_t>& order, const Placement& placement, Bytes goal, int round,
                               int walk) const {
    std::vector<double> rank(order.size());
    for (size_t position = 0; position < order.size(); ++position) {
      const size_t group = order[position];
      const bool high = placement.offsets[group] + extents_[group] > goal;
      const double kept = static_cast<double>((group * 7 + round * 3UL + group * round * walk / 7) % 10) / 10;
      rank[group] = high ? static_cast<double>(position) * kept - 0.5 : static_cast<double>(position);
    }
    std::vector<size_t> result = order;
    std::ranges::stable_sort(result, {}, [&](size_t group) { return rank[group]; });
    return result;
  }

  // Each group in turn takes the lowest offset where it meets none before it.
  Placement first_fit(const std::vector<size_t>& order) {
    Placement placement{std::vector<Bytes>(groups_.size(), -1)};
    std::vector<Span> barred;
    for (const size_t group : order) {
      barred.clear();
      const auto bar = [&](size_t other, Span distances) {
        const Bytes at = placement.offsets[other];
        if (at < 0) return;
        // Neighbouring rows mostly lie side by side, and joined they leave less to sort.
        const Span span{at - distances.end, at - distances.begin};
        if (barred.empty() || !join(barred.back(), span)) barred.push_back(span);
      };
      const Rivals& rivals = conflicts_[group];
      for (const auto& [other, distances] : rivals.conflicts) bar(other, distances);
      for (const uint32_t other : rivals.singles)
        bar(other, distances_between(first_blocks_[group], first_blocks_[other]));
      spent_ += std::ssize(rivals.conflicts) + std::ssize(rivals.singles) + 1;
      std::ranges::sort(barred, {}, &Span::begin);
      Bytes offset = 0;
      for (const Span& span : barred) {
        if (span.begin >= offset) break;
        if (span.end > offset) offset = round_up(span.end, groups_[group].alignment);
      }
      placement.offsets[group] = offset;
      placement.size = std::max(placement.size, checked_add(offset, extents_[group]));
    }
    return placement;
  }

  std::span<const BlockGroup> groups_;
  Conflicts conflicts_;
  std::vector<Bytes> extents_;
  std::vector<Lifetime> lives_;
  std::vector<MemoryBlock> first_blocks_;
  int64_t spent_ = 0;
};

}  // namespace

std::vector<Bytes> peaks_during(std::span<const BlockGroup> groups, std::span<const Lifetime> periods) {
  std::vector<std::pair<int64_t, Bytes>> changes;
  for (const BlockGroup& group : groups) {
    for (const MemoryBlock& block : group.blocks) {
      changes.emplace_back(block.life.first, block.size);
      changes.emplace_back(block.life.last + 1, -block.size);
    }
  }
  std::ranges::sort(changes);
  Bytes live = 0;
  std::vector<Bytes> peaks;
  auto next = changes.begin();
  for (const Lifetime period : periods) {
    for (; next != changes.end() && next->first <= period.first; ++next) live = checked_add(live, next->second);
    Bytes& peak = peaks.emplace_back(live);
    for (; next != changes.end() && next->first <= period.last; ++next) {
      live = checked_add(live, next->second);
      peak = std::max(peak, live);
    }
  }
  return peaks;
}

Bytes peak_bytes(std::span<const BlockGroup> groups) {
  return peaks_during(groups, std::array{Lifetime{INT64_MIN, INT64_MAX}}).front();
}

Placement place(std::span<const BlockGroup> groups) {
  const std::vector<Member> members = members_of(groups);
  if (is_too_wide_to_search(groups, members)) return place_by_sweep(groups);
  Placement best = Search(groups, conflicts_of(groups, members)).run(peak_bytes(groups));
  const Bytes gap = best.size - best.lower_bound;
  const auto is_single = [](const BlockGroup& group) {
    return group.blocks.size() == 1 && group.blocks[0].offset == 0;
  };
  if (gap <= best.lower_bound / kNearEnough || groups.size() > kMostExactBlocks ||
      !std::ranges::all_of(groups, is_single))
    return best;
  for (const Bytes slack : {Bytes{0}, gap / 2}) {
    if (std::optional<Placement> exact = fit_exactly(groups, best.lower_bound + slack, kExactEffort)) return *exact;
  }
  return best;
}

}  // namespace weir

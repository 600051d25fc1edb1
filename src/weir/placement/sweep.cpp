#include "weir/placement/sweep.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <queue>
#include <set>

namespace weir {
namespace {

// The free bytes. The last gap has no end.
class Gaps {
 public:
  Gaps() { add(0, INT64_MAX); }

  Bytes take(Bytes size, Bytes alignment) {
    auto best = by_size_.lower_bound({size, 0});
    if (round_up(best->second, alignment) - best->second > best->first - size)
      best = by_size_.lower_bound({size + alignment - 1, 0});
    const Bytes begin = best->second;
    const Bytes end = remove(begin);
    const Bytes offset = round_up(begin, alignment);
    add(begin, offset);
    add(checked_add(offset, size), end);
    return offset;
  }

  void release(Bytes begin, Bytes end) {
    if (ends_.contains(end)) end = remove(end);
    const auto next = ends_.lower_bound(begin);
    if (next != ends_.begin() && std::prev(next)->second == begin) {
      begin = std::prev(next)->first;
      remove(begin);
    }
    add(begin, end);
  }

 private:
  void add(Bytes begin, Bytes end) {
    if (begin == end) return;
    ends_.emplace(begin, end);
    by_size_.emplace(end - begin, begin);
  }

  // Returns where the gap ended.
  Bytes remove(Bytes begin) {
    const Bytes end = ends_.extract(begin).mapped();
    by_size_.erase({end - begin, begin});
    return end;
  }

  std::map<Bytes, Bytes> ends_;                // by where they begin
  std::set<std::pair<Bytes, Bytes>> by_size_;  // and where they begin
};

// Of blocks that are born together, those that live longest lie lowest, so that the others leave one gap.
Placement sweep(const std::vector<MemoryBlock>& blocks, std::span<const BlockGroup> groups) {
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t g) { return std::pair(blocks[g].life.first, -blocks[g].life.last); });
  Placement placement{std::vector<Bytes>(blocks.size())};
  Gaps gaps;
  std::priority_queue<std::pair<int64_t, size_t>, std::vector<std::pair<int64_t, size_t>>, std::greater<>> deaths;
  for (const size_t group : order) {
    const MemoryBlock& block = blocks[group];
    if (block.size == 0) continue;
    for (; !deaths.empty() && deaths.top().first < block.life.first; deaths.pop()) {
      const size_t dead = deaths.top().second;
      gaps.release(placement.offsets[dead], placement.offsets[dead] + blocks[dead].size);
    }
    placement.offsets[group] = gaps.take(block.size, groups[group].alignment);
    placement.size = std::max(placement.size, placement.offsets[group] + block.size);
    deaths.emplace(block.life.last, group);
  }
  return placement;
}

}  // namespace

std::vector<MemoryBlock> outlines_of(std::span<const BlockGroup> groups) {
  std::vector<MemoryBlock> outlines;
  for (const BlockGroup& group : groups) {
    auto& [size, life, offset] = outlines.emplace_back(MemoryBlock{0, {INT64_MAX, 0}});
    for (const MemoryBlock& block : group.blocks) {
      size = std::max(size, checked_add(block.offset, block.size));
      life = {std::min(life.first, block.life.first), std::max(life.last, block.life.last)};
    }
  }
  return outlines;
}

Placement place_by_sweep(std::span<const BlockGroup> groups) {
  std::vector<MemoryBlock> blocks = outlines_of(groups);
  Placement best = sweep(blocks, groups);
  for (MemoryBlock& block : blocks) block.life = {-block.life.last, -block.life.first};
  if (Placement backwards = sweep(blocks, groups); backwards.size < best.size) best = std::move(backwards);
  best.lower_bound = peak_bytes(groups);
  return best;
}

}  // namespace weir

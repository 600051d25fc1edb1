#include "weir/placement/placement.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "weir/placement/exact.h"
#include "weir/placement/sweep.h"

namespace weir {
namespace {

std::vector<BlockGroup> random_groups(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  std::vector<BlockGroup> groups(1 + below(30));
  for (BlockGroup& group : groups) {
    group.alignment = int64_t{1} << below(5);
    for (Bytes offset = 0, blocks = 1 + below(4); blocks > 0; --blocks) {
      const int64_t first = below(40);
      group.blocks.push_back({below(100), {first, first + below(10)}, offset});
      offset += group.blocks.back().size + below(3);
    }
  }
  return groups;
}

void check_apart(const std::vector<BlockGroup>& groups, const Placement& placement) {
  EXPECT_GE(placement.size, placement.lower_bound);
  std::vector<std::vector<bool>> taken(50, std::vector<bool>(placement.size));
  for (size_t g = 0; g < groups.size(); ++g) {
    EXPECT_EQ(placement.offsets[g] % groups[g].alignment, 0);
    for (const auto& [size, life, offset] : groups[g].blocks) {
      for (int64_t time = life.first; time <= life.last; ++time) {
        for (Bytes byte = placement.offsets[g] + offset; byte < placement.offsets[g] + offset + size; ++byte) {
          ASSERT_FALSE(taken[time].at(byte));
          taken[time][byte] = true;
        }
      }
    }
  }
}

// Stacks single blocks in every order, each on top of those before it that it meets.
Bytes least_size(const std::vector<BlockGroup>& groups) {
  std::vector<size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  Bytes least = INT64_MAX;
  do {
    std::array<Bytes, 50> tops{};
    for (const size_t g : order) {
      const auto& [size, life, offset] = groups[g].blocks[0];
      const auto during = std::span(tops).subspan(life.first, life.last - life.first + 1);
      if (size > 0) std::ranges::fill(during, round_up(std::ranges::max(during), groups[g].alignment) + size);
    }
    least = std::min(least, std::ranges::max(tops));
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

TEST(Placement, LiveBlocksNeverOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::vector<BlockGroup> groups = random_groups(seed);
    check_apart(groups, place(groups));
    check_apart(groups, place_by_sweep(groups));
    if (seed % 4 != 0) continue;
    for (BlockGroup& group : groups) group.blocks.resize(1);
    check_apart(groups, place(groups));
  }
}

TEST(Placement, TheExactSearchFindsTheLeastSize) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::vector<BlockGroup> groups = random_groups(seed);
    groups.resize(std::min<size_t>(groups.size(), 6));
    for (BlockGroup& group : groups) {
      const auto [size, life, offset] = group.blocks[0];
      group.blocks = {{size % 20, {life.first / 5, life.last / 4}}};
    }
    const Bytes least = least_size(groups);
    const Placement placement = fit_exactly(groups, least, INT64_MAX / 2).value();
    EXPECT_EQ(placement.size, least);
    check_apart(groups, placement);
    EXPECT_TRUE(least == 0 || !fit_exactly(groups, least - 1, INT64_MAX / 2));
  }
}

TEST(Placement, AnOutputGrowsIntoTheRowsThatItsInputLeaves) {
  std::vector<BlockGroup> tensors(2);
  for (int64_t row = 0; row < 10; ++row) {
    tensors[0].blocks.push_back({100, {0, row}, row * 100});
    tensors[1].blocks.push_back({100, {row, 10}, row * 100});
  }
  const Placement placement = place(tensors);
  EXPECT_EQ(placement.lower_bound, 1100);
  EXPECT_EQ(placement.size, 1100);
}

// To compare every two of these would take hundreds of gigabytes.
TEST(Placement, ManyTensorsThatWaitForOneReaderLeaveNoGaps) {
  constexpr int64_t kTensors = 100'000;
  std::vector<BlockGroup> groups;
  for (int64_t k = 0; k < kTensors; ++k) {
    const Bytes row = 16 * (1 + k % 5);
    groups.push_back({{{row, {2 * k, 2 * kTensors}}, {row, {2 * k + 1, 2 * kTensors}, row}}, 16});
    groups.push_back({{{48, {2 * k, 2 * k + 1}}}, 16});
  }
  const Placement placement = place(groups);
  EXPECT_LE(placement.size, placement.lower_bound + 48);
}

TEST(Placement, ReportsThePeakOfEachPeriod) {
  const std::vector<BlockGroup> groups{{{{10, {0, 5}}}}, {{{7, {2, 2}}}}, {{{1, {5, 9}}}}};
  const std::vector<Lifetime> periods{{0, 1}, {2, 3}, {6, 9}};
  EXPECT_EQ(peaks_during(groups, periods), (std::vector<Bytes>{10, 17, 1}));
}

}  // namespace
}  // namespace weir

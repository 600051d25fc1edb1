#include "weir/placement/placement.h"

#include <gtest/gtest.h>

#include <random>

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

TEST(Placement, LiveBlocksNeverOverlap) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const std::vector<BlockGroup> groups = random_groups(seed);
    const Placement placement = place(groups);
    EXPECT_GE(placement.size, placement.lower_bound);
    std::vector<std::vector<bool>> taken(50, std::vector<bool>(placement.size));
    for (size_t g = 0; g < groups.size(); ++g) {
      EXPECT_EQ(placement.offsets[g] % groups[g].alignment, 0);
      for (const auto& [size, life, offset] : groups[g].blocks) {
        for (int64_t time = life.first; time <= life.last; ++time) {
          for (Bytes byte = placement.offsets[g] + offset; byte < placement.offsets[g] + offset + size; ++byte) {
            ASSERT_FALSE(taken[time].at(byte)) << "seed " << seed;
            taken[time][byte] = true;
          }
        }
      }
    }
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

TEST(Placement, ReportsThePeakOfEachPeriod) {
  const std::vector<BlockGroup> groups{{{{10, {0, 5}}}}, {{{7, {2, 2}}}}, {{{1, {5, 9}}}}};
  const std::vector<Lifetime> periods{{0, 1}, {2, 3}, {6, 9}};
  EXPECT_EQ(peaks_during(groups, periods), (std::vector<Bytes>{10, 17, 1}));
}

}  // namespace
}  // namespace weir

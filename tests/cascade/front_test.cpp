#include "weir/cascade/front.h"

#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

Cascade cascade_of(const Graph& graph, int64_t height) {
  Cascade cascade{.height = height};
  for (const Part& part : graph.parts) {
    cascade.slots.push_back({std::make_shared<const Stage>(striped_stage(graph, part).value_or(Stage()))});
  }
  EXPECT_TRUE(set_periods(cascade));
  set_lags(cascade);
  return cascade;
}

int64_t ring_of(const Graph& graph, const Cascade& cascade, size_t part) {
  return ring_rows(trace_of(graph, cascade).rows.at(graph.parts[part].output), cascade.height);
}

TEST(Schedule, AStrideHalvesAStagesPace) {
  Network net;
  const Graph graph = rewrite(net.finish(net.conv(net.conv(net.input({12, 4, 2}), 2, 3), 2, 3, 2)));
  const Cascade cascade = cascade_of(graph, 1);
  EXPECT_EQ(cascade.slots[1].period, 2);
  EXPECT_EQ(cascade.slots[1].lag, 1);
  EXPECT_EQ(ring_of(graph, cascade, 0), 3);
}

TEST(Schedule, AResidualForkHoldsItsRowsUntilTheLongPathCatchesUp) {
  Network net;
  const Tensor fork = net.conv(net.input({20, 4, 2}), 2, 1);
  const Graph graph = rewrite(net.finish(net.add(fork, net.conv(net.conv(fork, 2, 3), 2, 5))));
  EXPECT_EQ(ring_of(graph, cascade_of(graph, 1), 0), 4);
  EXPECT_EQ(ring_of(graph, cascade_of(graph, 1), 1), 5);
}

TEST(Schedule, AGlobalPoolTakesOneRowAtATime) {
  Network net;
  const Graph graph = rewrite(net.finish(net.global_max(net.conv(net.input({12, 4, 2}), 8, 3))));
  const Cascade cascade = cascade_of(graph, 1);
  EXPECT_TRUE(cascade.slots[1].stage->accumulates);
  EXPECT_EQ(ring_of(graph, cascade, 0), 1);
}

TEST(Front, EachPlanIsTheFastestThatFitsItsOwnSize) {
  Network net(Scalar::i8);
  const Graph graph = rewrite(classifier(net, 40));
  const Target target = target_named("x86-avx2");
  Front front(graph, search_cascades(graph, target, Io::shared), target, Io::shared);
  const std::vector<const Plan*> plans = front.all();
  ASSERT_GE(plans.size(), 2U);
  for (size_t i = 0; i < plans.size(); ++i) {
    EXPECT_EQ(front.fastest_within(plans[i]->ram), plans[i]);
    EXPECT_TRUE(i == 0 || (plans[i]->ram > plans[i - 1]->ram && plans[i]->cycles <= plans[i - 1]->cycles));
  }
  EXPECT_EQ(&front.smallest(), plans.front());
  EXPECT_EQ(front.fastest_within(front.smallest().ram - 1), nullptr);
  EXPECT_LE(front.balanced().cycles, plans.back()->cycles * 1.02);

  Front baseline(graph, {without_cascades(graph, target, Io::shared)}, target, Io::shared);
  EXPECT_LT(front.smallest().ram * 5, baseline.smallest().ram);
}

}  // namespace
}  // namespace weir

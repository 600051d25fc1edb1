#include "weir/plan/front.h"

#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "weir/plan/search.h"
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
  return ring_rows(graph, cascade, graph.parts[part].output);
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

// The most rows from one that is live to the newest, by following every row.
int64_t traced_ring(const std::vector<Lifetime>& rows) {
  int64_t most = 1;
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const auto is_written = [&](Lifetime life) { return life.first <= rows[row].last; };
    most = std::max<int64_t>(most, std::ranges::count_if(rows, is_written) - row);
  }
  return most;
}

TEST(Schedule, AFewPeriodsGiveTheRingThatAllRowsDo) {
  std::mt19937 random;
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    Network net;
    Tensor x = net.conv(net.input({100 + below(100), 2, 2}), 2, 3);
    const int64_t rise = 1 + below(3);
    const int64_t run = 1 + below(4);
    const int64_t start = below(20);
    x = net.builder().reduce({(x.shape[0] - start - 2) * run / rise, 2, 2}, Op::max, {2},
                             [&](const Index& i, const Index& r) {
                               return x({i[0] * rise / run + r[0] + start, i[1], i[2]});
                             });
    const Graph graph = rewrite(net.finish(net.conv(x, 2, 1 + 2 * below(3), 1 + below(2))));
    const Cascade cascade = cascade_of(graph, 1 << below(3));
    const Trace trace = trace_of(graph, cascade);
    for (size_t part = 0; part + 1 < graph.parts.size(); ++part) {
      const std::vector<Lifetime>& rows = trace.rows.at(graph.parts[part].output);
      EXPECT_EQ(ring_of(graph, cascade, part), std::min(round_up(traced_ring(rows), cascade.height), std::ssize(rows)));
    }
  }
}

TEST(Schedule, RingsDoNotGrowWhereRowsAreResampled) {
  Builder b;
  const auto resampled = [&](const Tensor& x, int64_t rise, int64_t run) {
    return b.reduce({(x.shape[0] - 2) * run / rise, 2}, Op::max, {2}, [&](const Index& i, const Index& r) {
      return x({i[0] * rise / run + r[0], i[1]});
    });
  };
  b.output("y", resampled(resampled(resampled(b.input({"x", Scalar::i8, {1'000'000, 2}}), 1, 1), 441, 160), 1, 2));
  const Graph graph = rewrite(std::move(b).finish());
  for (const size_t part : {0, 1}) EXPECT_LE(ring_of(graph, cascade_of(graph, 1), part), 4);
}

TEST(UnplacedPlan, ALongStateIsUpdatedInPlaceOnlyIfEachOldRowIsReadFirst) {
  const auto home_if_it_reads = [](int64_t distance) {
    constexpr int64_t kRows = 200'000;
    Builder b;
    const Tensor state = b.state("s", Array(Scalar::i8, {kRows, 2}, std::vector<std::byte>(2 * kRows)));
    const Tensor x = b.input({"x", Scalar::i8, {2}});
    const Tensor sums = b.reduce(state.shape, Op::add, {2}, [&](const Index& i, const Index& r) {
      return state({clamp(i[0] + distance, 0, kRows - 1), r[0]}) * x({r[0]});
    });
    b.update(state, b.reduce(state.shape, Op::max, {2}, [&](const Index& i, const Index& r) {
      return sums({i[0], r[0]});
    }));
    const Graph graph = rewrite(std::move(b).finish());
    const Draft draft{form_of(graph), {{cascade_of(graph, 1)}}};
    return UnplacedPlan(draft, target_named("c"), Io::separate).placed().homes.at(graph.states[0].after).kind;
  };
  EXPECT_EQ(home_if_it_reads(0), Home::Kind::state);
  EXPECT_EQ(home_if_it_reads(-1), Home::Kind::whole);
}

TEST(Front, EachPlanIsTheFastestThatFitsItsOwnSize) {
  Network net(Scalar::i8);
  const Graph graph = rewrite(classifier(net, 40));
  const Target target = target_named("x86-avx2");
  Front front(search_cascades(form_of(graph), target, Io::shared), target, Io::shared);
  const std::vector<const Plan*> plans = front.all();
  ASSERT_GE(plans.size(), 2U);
  for (size_t i = 0; i < plans.size(); ++i) {
    EXPECT_EQ(front.fastest_within(plans[i]->ram), plans[i]);
    EXPECT_TRUE(i == 0 || (plans[i]->ram > plans[i - 1]->ram && plans[i]->cycles <= plans[i - 1]->cycles));
  }
  EXPECT_EQ(&front.smallest(), plans.front());
  EXPECT_EQ(front.fastest_within(front.smallest().ram - 1), nullptr);
  EXPECT_LE(front.balanced().cycles, plans.back()->cycles * 1.02);

  Front baseline({without_cascades(form_of(graph), target, Io::shared)}, target, Io::shared);
  EXPECT_LT(front.smallest().ram * 5, baseline.smallest().ram);
}

}  // namespace
}  // namespace weir

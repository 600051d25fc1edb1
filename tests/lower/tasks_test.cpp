// Plans for several threads, run by the interpreter, which traps any byte that one task writes and another touches.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "tests/lower/interpreted.h"
#include "tests/lower/one_cascade.h"
#include "weir/plan/bands.h"
#include "weir/plan/threads.h"
#include "weir/rewrite/rewrite.h"
#include "weir/support/error.h"

namespace weir {
namespace {

std::optional<Draft> one_banded_cascade(const Graph& graph, const Target& target, int64_t height, int64_t tasks) {
  Draft draft = one_cascade(graph, target, height, false, false);
  PricedCascade& only = draft.cascades[0];
  const std::optional<Cascade> banded = in_bands(graph, Liveness(graph, Io::shared), only.cascade, 0, tasks);
  if (!banded) return std::nullopt;
  only.cascade = *banded;
  return draft;
}

Graph two_convolutions(Network& net) {
  return rewrite(net.finish(net.conv(net.conv(net.input({8, 3, 2}), 4, 3), 2, 3)));
}

TEST(Bands, HoldTheirHalos) {
  Network net;
  const Graph graph = two_convolutions(net);
  const Cascade cascade = one_banded_cascade(graph, target_named("c"), 1, 2).value_or(Draft()).cascades.at(0).cascade;
  EXPECT_EQ(cascade.bands, (std::vector<Band>{{{0, 4}, {0, 3}}, {{3, 7}, {4, 7}}}));
  EXPECT_EQ(cascade.slots[0].own_rows, 3);
  EXPECT_EQ(cascade.slots[1].own_rows, 0);
}

TEST(Bands, AreRefusedWhereTasksWouldMeet) {
  Network summed;
  const Graph pool = rewrite(summed.finish(summed.global_max(summed.conv(summed.input({8, 3, 2}), 4, 3))));
  EXPECT_FALSE(one_banded_cascade(pool, target_named("c"), 1, 2));

  Network tapped;
  const Tensor inner = tapped.conv(tapped.input({8, 3, 2}), 4, 3);
  tapped.builder().output("inner", inner);
  EXPECT_FALSE(one_banded_cascade(rewrite(tapped.finish(tapped.conv(inner, 2, 3))), target_named("c"), 1, 2));
}

TEST(Bands, ThatOverlapAreARace) {
  Network net;
  const Graph graph = two_convolutions(net);
  Draft draft = one_banded_cascade(graph, target_named("c"), 1, 2).value_or(Draft());
  draft.cascades.at(0).cascade.bands[0] = {{0, 5}, {0, 4}};
  EXPECT_THAT([&] { check(net, graph, draft, target_named("c")); }, testing::Throws<Error>());
}

class Tasks : public testing::TestWithParam<std::tuple<std::string, Scalar>> {
 protected:
  static Target target() { return target_named(std::get<0>(GetParam())); }
  static Scalar type() { return std::get<1>(GetParam()); }
};

TEST_P(Tasks, RunBandsOfAResidualBlock) {
  Network net(type());
  const Tensor stem = net.conv(net.input({11, 3, 3}), 4, 3);
  const Tensor block = net.add(stem, net.conv(net.depthwise(net.conv(stem, 8, 1), 3), 4, 1));
  const Graph graph = rewrite(net.finish(net.depthwise(block, 3, 2)));
  for (const auto& [height, tasks] : {std::pair(1, 2), {2, 3}, {4, 8}}) {
    const std::optional<Draft> draft = one_banded_cascade(graph, target(), height, tasks);
    ASSERT_TRUE(draft);
    check(net, graph, draft.value_or(Draft()), target());
  }
}

TEST_P(Tasks, DivideEachLoopOfAKernelAndRepeatNothing) {
  Network net(type());
  const Tensor x = net.depthwise(net.conv(net.input({2, 13, 3}), 70, 3), 3);
  const Tensor doubled = net.builder().map(x.shape, [&](const Index& i) {
    return max(x(i), x({1 - i[0], i[1], i[2]}));
  });
  const Graph graph = rewrite(net.finish(doubled));
  const Draft alone = without_cascades(form_of(graph), target(), Io::shared);
  const int64_t elements = stored(check(net, graph, alone, target()));
  for (const Split split : {Split::outer, Split::pixels, Split::channels}) {
    Draft draft = alone;
    for (PricedCascade& priced : draft.cascades) {
      priced.cascade.slots[0].split = split;
      priced.cascade.tasks = 3;
    }
    const int64_t by_tasks = stored(check(net, graph, draft, target()));
    const bool stages_anew = split == Split::channels && alone.cascades[0].price.scratch > 0;
    EXPECT_TRUE(stages_anew ? by_tasks > elements : by_tasks == elements);
  }
}

TEST_P(Tasks, OfTheSearchAreFreeOfRaces) {
  Network net(type());
  const Graph graph = rewrite(classifier(net, 10));
  Front one({one_cascade(graph, target(), 1, true, false)}, target(), Io::shared);
  Front shared = shared_among_threads(one.balanced(), {.threads = 3}, target());
  EXPECT_LE(shared.smallest().ram, one.balanced().ram);
  EXPECT_LT(shared.balanced().cycles, one.balanced().cycles * 0.75);
  for (const Plan* plan : {&shared.smallest(), &shared.balanced()}) check(net, graph, plan->rolled, target());
}

INSTANTIATE_TEST_SUITE_P(Targets, Tasks,
                         testing::Values(std::tuple("c", Scalar::f32), std::tuple("x86-avx2", Scalar::f32),
                                         std::tuple("x86-avx512", Scalar::i8)));

}  // namespace
}  // namespace weir

// What holds for every network, tried on random ones.

#include <gtest/gtest.h>

#include <random>

#include "tests/graph/network.h"
#include "tests/lower/interpreted.h"
#include "tests/lower/one_cascade.h"
#include "weir/ir/text.h"
#include "weir/lower/lower.h"
#include "weir/passes/passes.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// Convolutions with strides and residual sums, all in one cascade.
class RandomCascade : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    Tensor x = net.input({between(5, 13), between(1, 5), between(1, 5)});
    for (int64_t layers = between(2, 4); layers > 0; --layers) {
      const int64_t size = between(1, 3);
      const int64_t kind = between(0, 2);
      x = kind == 0   ? net.conv(x, between(1, 9), size, between(1, 2))
          : kind == 1 ? net.depthwise(x, size, between(1, 2))
                      : net.add(x, net.conv(net.depthwise(x, 3), x.shape[2], size));
    }
    graph = rewrite(net.finish(x));
  }

  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random() % (high - low + 1)); }

  Module lowered(const Target& target) {
    const int64_t height = between(1, 3);
    const Draft draft = one_cascade(graph, target, height, height == 1 && between(0, 1) == 1, false);
    plan = UnplacedPlan(draft, target, Io::shared).placed();
    return lower(plan, target);
  }

  Statistics expect_right(const Module& module) const { return check_module(net, graph, plan, module); }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  Network net{GetParam() % 2 == 0 ? Scalar::f32 : Scalar::i8};
  Graph graph;
  Plan plan;
};

TEST_P(RandomCascade, ComputesEachElementOnce) {
  int64_t surplus = stored(expect_right(lowered(target_named("c"))));
  for (const Part& part : graph.parts) surplus -= element_count(graph.tensors[part.output].shape);
  EXPECT_EQ(surplus, 0);
}

TEST_P(RandomCascade, EveryPassKeepsTheResultAndItsTextRoundTrips) {
  const Target target = target_named(GetParam() % 4 == 1 ? "cortex-m55" : "x86-avx2");
  Module module = lowered(target);
  for (const Pass& pass : cpu_passes()) {
    SCOPED_TRACE(pass.name);
    const std::string text = to_text(run_verified(pass, std::move(module), target));
    module = parse_module(text);
    EXPECT_EQ(to_text(module), text);
    expect_right(module);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomCascade, testing::Range(0, 8));

}  // namespace
}  // namespace weir

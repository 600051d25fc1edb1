// Each plan of small networks, run thread by thread on exactly its workspace, gives what the graph gives.
#include <gtest/gtest.h>

#include "tests/backend/gpu/interpreted.h"
#include "tests/graph/network.h"
#include "weir/graph/evaluate.h"

namespace weir {
namespace {

class Networks : public testing::TestWithParam<std::tuple<std::string, Scalar>> {
 protected:
  static Scalar type() { return std::get<1>(GetParam()); }

  // Returns the front.
  static std::vector<Plan> check(const Network& net, const Graph& graph, bool cascades = true) {
    const Target target = target_named(std::get<0>(GetParam()));
    const Array expected = evaluate(graph, net.inputs())[0];
    std::vector<Plan> plans = gpu_plans(graph, target, true, cascades);
    for (const Plan& plan : plans)
      EXPECT_EQ(interpreted(module_of(plan, target), net.inputs(), expected), expected.reals());
    return plans;
  }
};

TEST_P(Networks, TwoConvolutionsAreOneLaunchAtAnyExtents) {
  for (const auto& [columns, channels] : {std::pair(1, 1), {5, 7}, {6, 16}, {27, 3}}) {
    SCOPED_TRACE(testing::Message() << columns << " columns, " << channels << " channels");
    Network net(type());
    const Tensor first = net.conv(net.input({5, columns, 3}), channels, 3);
    const std::vector<Plan> plans = check(net, net.finish(net.conv(first, 2, 3, 2)));
    EXPECT_EQ(plans.front().cascades.size(), 1);
    EXPECT_EQ(plans.front().workspace, 0);
  }
}

TEST_P(Networks, AChainOfStencilsSharesNothingBetweenWorkgroups) {
  Network net(type());
  const Tensor x = net.input({21, 45, 1});
  const std::vector<Plan> plans = check(net, net.finish(net.add(x, net.depthwise(net.depthwise(x, 3), 3))));
  ASSERT_EQ(plans.back().cascades.size(), 1);
  EXPECT_FALSE(launch_of(plans.back().cascades[0])->launch.grid.empty());
}

TEST_P(Networks, AClassifierTakesLessWithCascades) {
  Network net(type());
  const Graph graph = classifier(net, 6);
  const std::vector<Plan> apart = check(net, graph, false);
  const std::vector<Plan> joined = check(net, graph);
  EXPECT_LT(joined.front().workspace, apart.front().workspace);
  EXPECT_LT(joined.back().cascades.size(), apart.back().cascades.size());
}

INSTANTIATE_TEST_SUITE_P(Each, Networks,
                         testing::Values(std::tuple("cuda", Scalar::f32), std::tuple("opencl", Scalar::i8)));

}  // namespace
}  // namespace weir

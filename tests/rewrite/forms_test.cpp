// The forms that the rewrites leave, and that they keep the values.

#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "weir/graph/evaluate.h"
#include "weir/graph/text.h"
#include "weir/ir/linear.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

Graph checked_rewrite(Network& net, const Tensor& output) {
  const Graph graph = net.finish(output);
  Graph result = rewrite(graph);
  EXPECT_EQ(evaluate(result, net.inputs())[0].reals(), evaluate(graph, net.inputs())[0].reals()) << to_text(result);
  return result;
}

TEST(Rewrite, AResidualSumJoinsItsConvolution) {
  Network net(Scalar::i8);
  const Tensor x = net.input({6, 6, 4});
  EXPECT_EQ(checked_rewrite(net, net.add(x, net.conv(x, 4, 3))).parts.size(), 1U);
}

TEST(Rewrite, APadBecomesTheGuardOfARead) {
  Network net;
  const Tensor x = net.input({6, 6, 4});
  const Tensor padded = net.builder().map({8, 6, 4}, [&](const Index& i) {
    return select(within(i[0], 1, 7), x({i[0] - 1, i[1], i[2]}), 0);
  });
  const Graph graph = checked_rewrite(net, net.depthwise(padded, 3));
  ASSERT_EQ(graph.parts.size(), 1U);
  EXPECT_EQ(find_all(graph.parts[0].reduction.value_or(Reduction()).term, Op::select).size(), 1U);
}

TEST(Rewrite, ArithmeticStaysOutOfAWindow) {
  Network net;
  const Tensor x = net.input({6, 6, 4});
  EXPECT_EQ(checked_rewrite(net, net.conv(net.add(x, x), 4, 3)).parts.size(), 2U);
}

TEST(Rewrite, ADenseLayerSumsOverTheAxesThatWereFlattened) {
  Network net;
  Builder& b = net.builder();
  const Tensor image = net.conv(net.input({3, 5, 2}), 4, 3);
  const Tensor flat = b.map({60}, [&](const Index& i) { return image(unflatten(i[0], image.shape)); });
  const Tensor w = net.weights({7, 60});
  const Graph graph = checked_rewrite(net, b.reduce({7}, Op::add, {60}, [&](const Index& i, const Index& r) {
    return flat(r) * w({i[0], r[0]});
  }));
  ASSERT_EQ(graph.parts.size(), 2U);
  EXPECT_EQ(shape_of(graph.parts[1].reduction.value_or(Reduction()).axes), (Shape{3, 5, 4}));
}

TEST(Rewrite, AScaleForEachChannelGoesIntoTheWeights) {
  Network net;
  Builder& b = net.builder();
  const Tensor x = net.input({5, 6});
  const Tensor w = net.weights({4, 6});
  const Tensor scale = net.weights({4});
  const Tensor shift = net.weights({4});
  const Tensor product = b.reduce({5, 4}, Op::add, {6}, [&](const Index& i, const Index& r) {
    return x({i[0], r[0]}) * w({i[1], r[0]});
  });
  const Graph graph =
      checked_rewrite(net, b.map({5, 4}, [&](const Index& i) { return product(i) * scale({i[1]}) + shift({i[1]}); }));
  ASSERT_EQ(graph.parts.size(), 1U);
  EXPECT_TRUE(find_all(graph.parts[0].value, Op::mul).empty());
}

TEST(Rewrite, InnerTensorsTakeChannelsLastAndPortsKeepTheirOrder) {
  Network net;
  const auto mix = [&](const Tensor& x, int64_t channels) {
    const Tensor w = net.weights({channels, x.shape[0]});
    return net.builder().reduce({channels, 6, 7}, Op::add, {x.shape[0]}, [&](const Index& i, const Index& r) {
      return x({r[0], i[1], i[2]}) * w({i[0], r[0]});
    });
  };
  const Graph graph = checked_rewrite(net, mix(mix(net.input({3, 6, 7}), 8), 2));
  std::vector<Shape> shapes;
  shapes.reserve(graph.parts.size());
  for (const Part& part : graph.parts) shapes.push_back(graph.tensors[part.output].shape);
  EXPECT_EQ(shapes, (std::vector<Shape>{{6, 7, 3}, {6, 7, 8}, {6, 7, 2}, {2, 6, 7}}));
  EXPECT_EQ(graph.tensors[graph.inputs[0].tensor].row_axis, 1U);
  EXPECT_EQ(graph.tensors[graph.outputs[0].tensor].row_axis, 1U);
}

TEST(Rewrite, AReshapedOutputIsNotCopied) {
  Network net;
  const Tensor image = net.conv(net.input({3, 5, 2}), 4, 3);
  const Tensor flat = net.builder().map({60}, [&](const Index& i) { return image(unflatten(i[0], image.shape)); });
  const Graph graph = checked_rewrite(net, flat);
  EXPECT_EQ(graph.parts.size(), 1U);
  EXPECT_EQ(graph.outputs[0].port.shape, Shape{60});
}

}  // namespace
}  // namespace weir

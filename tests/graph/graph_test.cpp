#include <gtest/gtest.h>

#include <array>
#include <random>

#include "tests/graph/network.h"
#include "tests/interpreter/harness.h"
#include "weir/graph/dataflow.h"
#include "weir/graph/evaluate.h"
#include "weir/graph/propagator.h"
#include "weir/ir/text.h"
#include "weir/support/error.h"

namespace weir {
namespace {

TEST(Builder, FoldsWhatReadsOnlyConstants) {
  Builder b;
  const Tensor table = b.constant(Array::of_integers(Scalar::i32, {2, 3}, {1, 2, 3, 4, 5, 6}));
  const Tensor sums = b.reduce({2}, Op::add, {3}, [&](const Index& i, const Index& r) { return table({i[0], r[0]}); });
  const Tensor x = b.input({"x", Scalar::i32, {2}});
  b.output("y", b.map({2}, [&](const Index& i) { return x(i) * sums(i); }));
  const Graph graph = std::move(b).finish();
  EXPECT_EQ(graph.parts.size(), 1U);
  EXPECT_EQ(evaluate(graph, {Array::of_integers(Scalar::i32, {2}, {10, -1})})[0].integers(),
            (std::vector<int64_t>{60, -15}));
}

TEST(Builder, RefusesAnUnguardedIndexOutsideAConstant) {
  Builder b;
  const Tensor table = b.constant(Array::of_integers(Scalar::i32, {3}, {1, 2, 3}));
  EXPECT_THROW(b.map({3}, [&](const Index& i) { return table({i[0] + 1}); }), Error);
}

TEST(Builder, ClampsAnIndexFromData) {
  Builder b;
  const Tensor table = b.constant(Array::of_integers(Scalar::i32, {3}, {7, 8, 9}));
  const Tensor x = b.input({"x", Scalar::i32, {3}});
  b.output("y", b.map({3}, [&](const Index& i) { return table({x(i)}); }));
  EXPECT_EQ(evaluate(std::move(b).finish(), {Array::of_integers(Scalar::i32, {3}, {INT32_MIN, 1, 3})})[0].integers(),
            (std::vector<int64_t>{7, 8, 9}));
}

TEST(Builder, GivesEachOutputATensorOfItsOwn) {
  Builder b;
  const Tensor x = b.input({"x", Scalar::f32, {4}});
  b.output("first", x);
  b.output("second", x);
  const Graph graph = std::move(b).finish();
  EXPECT_NE(graph.outputs[0].tensor, x.id);
  EXPECT_NE(graph.outputs[0].tensor, graph.outputs[1].tensor);
}

TEST(Builder, NamesTheNodeOfATensorThatIsTooLargeOnceItMustBeStored) {
  Builder b;
  const Tensor x = b.input({"x", Scalar::f32, {1 << 15}});
  Tensor pairs;
  b.at_node("outer", [&] {
    b.at_node("inner", [&] {
      pairs = b.map({1 << 15, 1 << 15}, [&](const Index& i) { return x({i[0]}) * x({i[1]}); });
    });
  });
  b.output("y", b.reduce(x.shape, Op::add, x.shape, [&](const Index& i, const Index& r) {
    return pairs({i[0], r[0]});
  }));
  const Graph graph = std::move(b).finish();
  EXPECT_EQ(error_of([&] { require_storable(graph); }),
            "outer: inner: a tensor of shape " + shape_text(pairs.shape) + " is larger than 2 GiB");
}

TEST(Graph, ALoadCarriesItsTensorsIdBesideItsName) {
  for (const TensorId id : {TensorId(0), TensorId(12)}) {
    const Expr element = Tensor{.id = id, .shape = {4}}({variable("i0")});
    EXPECT_EQ(tensor_of(substitute(element, {{"i0", 3}})), id);
    const Expr namesake = load(element.type(), element.name(), element.args());
    EXPECT_FALSE(is_tensor_load(namesake));
    EXPECT_EQ(namesake.hash(), element.hash());  // Tuning files store digests of these.
  }
}

TEST(Dataflow, FollowsPartsThatChangePlacesAndFormulas) {
  Builder b;
  const Tensor x = b.input({"x", Scalar::f32, {4}});
  const Tensor y = b.map(x.shape, [&](const Index& i) { return -x(i); });
  const Tensor z = b.map(x.shape, [&](const Index& i) { return x(i) * 2.0; });
  b.output("y", y);
  b.output("z", z);
  Graph graph = std::move(b).finish();
  Dataflow flow(graph);
  EXPECT_EQ(flow.producer(x.id), std::nullopt);
  EXPECT_EQ(flow.readers(x.id), (std::set<size_t>{0, 1}));

  std::swap(graph.parts[0], graph.parts[1]);
  graph.parts[1].value = -z({variable("i0")});
  flow.update(0, 2);
  EXPECT_EQ(flow.producer(y.id), 1U);
  EXPECT_EQ(flow.readers(x.id), std::set<size_t>{0});
  EXPECT_EQ(flow.readers(z.id), std::set<size_t>{1});
}

TEST(Propagator, FollowsAWindowAndStopsAtThePadding) {
  Network net;
  const Graph graph = net.finish(net.conv(net.input({16, 8, 3}), 4, 3, 2));
  const Expr load = loads_of(graph.parts[0])[0];
  Ranges stripe = ranges_of(graph, graph.parts[0]);
  stripe["i0"] = {4, 5};
  EXPECT_EQ(propagate(graph, load, stripe), (Box{{7, 11}, {0, 7}, {0, 2}}));
  stripe["i0"] = {0, 0};
  stripe["i1"] = {1, 1};
  EXPECT_EQ(propagate(graph, load, stripe), (Box{{0, 1}, {1, 3}, {0, 2}}));
}

TEST(Propagator, ItsBoxHoldsEveryElementThatIsRead) {
  std::mt19937 random;
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  Builder b;
  const Tensor x = b.input({"x", Scalar::i32, {20}});
  const Graph graph = std::move(b).finish();
  for (int round = 0; round < 500; ++round) {
    Expr index = variable("i") * between(-3, 3) + variable("r") * between(1, 3) + between(-4, 20);
    for (int64_t steps = between(0, 3); steps > 0; --steps) {
      const Expr n = between(1, 19);
      const std::array forms{index / n, index % n, clamp(index, 0, n), n - index,
                             select(less(index, n), index, n * 2 - index)};
      index = forms[random() % forms.size()];
    }
    const int64_t first = between(0, 8);
    const Ranges stripe{{"i", {first, first + between(0, 3)}}, {"r", {0, between(0, 4)}}};
    const Interval box = propagate(graph, x({index}), stripe)[0];
    const std::vector<Axis> axes{{"i", stripe.at("i").size()}, {"r", stripe.at("r").size()}};
    for (const int64_t read : evaluate(graph, axes, substitute(index, {{"i", variable("i") + first}})).integers()) {
      ASSERT_TRUE(read < 0 || read >= 20 || box.contains({read, read})) << to_text(index);
    }
  }
}

TEST(Propagator, SeesThroughDivisionAndClampsButNotData) {
  Builder b;
  const Tensor x = b.input({"x", Scalar::i32, {10}});
  const Graph graph = std::move(b).finish();
  const Expr i = variable("i");
  const auto needed = [&](const Expr& index) { return propagate(graph, x({index}), {{"i", {6, 8}}})[0]; };
  EXPECT_EQ(needed(i / 3), (Interval{2, 2}));
  EXPECT_EQ(needed(i % 5), (Interval{1, 3}));
  EXPECT_EQ(needed(clamp(i - 7, 0, 9)), (Interval{0, 1}));
  EXPECT_EQ(needed(x({i})), (Interval{0, 9}));
}

}  // namespace
}  // namespace weir

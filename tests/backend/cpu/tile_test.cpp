#include "weir/backend/cpu/tile.h"

#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "weir/ir/simplify.h"
#include "weir/rewrite/rewrite.h"
#include "weir/schedule/guards.h"

namespace weir {
namespace {

Stage first_stage(const Graph& graph) { return striped_stage(graph, graph.parts[0]).value_or(Stage()); }

TEST(Guards, EdgesGetTilesOfTheirOwn) {
  const Expr column = variable("p") + variable("k") - 1;
  const Expr guard = simplify(within(column, 0, 14));
  EXPECT_EQ(segments_of({"p", 14}, 4, guard, {{"k", 3}}), (std::vector<Segment>{{0, 4, 1}, {4, 4, 2}, {12, 2, 1}}));
}

TEST(Guards, OneThatKeepsChangingIsLeftInALoop) {
  EXPECT_EQ(segments_of({"p", 400}, 1, less(variable("p") % 2, 1), {}), (std::vector<Segment>{{0, 1, 400}}));
}

TEST(Guards, AComparisonOfColumnsIsAnIntervalOfPositions) {
  const Expr position = variable("x") * 8 + variable("c");
  EXPECT_EQ(guarded_positions(less(variable("x"), 5), position, {{"c", {0, 7}}}).value().at_most,
            (Interval{INT32_MIN, 39}));
  EXPECT_EQ(guarded_positions(less(variable("x"), 5), position, {{"c", {0, 8}}}), std::nullopt);
}

TEST(Guards, AnOpenExtentEndsThePositionsAndTheInterior) {
  const Expr n = size_variable("dim_n", 1, 20);
  const Expr column = variable("x") * 2 + variable("k") - 1;
  const Expr guard = simplify(less(column, n));
  const Positions positions = guarded_positions(guard, column * 8 + variable("c"), {{"c", {0, 7}}}).value();
  EXPECT_EQ(positions.at_most.max, 159);
  EXPECT_EQ(positions.last, simplify(n * 8 - 1));

  const Interior interior = interior_of({"x", 10}, select(guard, variable("x"), 0), {{"k", 3}});
  EXPECT_EQ(interior.formula, variable("x"));
  EXPECT_EQ(interior.end, n / 2);
}

TEST(Stage, PaddingRowsLeaveTheKernel) {
  Network net;
  const Graph graph = rewrite(net.finish(net.conv(net.input({9, 9, 2}), 4, 3, 2)));
  const Stage stage = first_stage(graph);
  const Source& source = stage.sources.at(0);
  EXPECT_EQ(source.window, 3);
  const std::vector<Interval> needs{{0, 1}, {1, 3}, {3, 5}, {5, 7}, {7, 8}};
  for (int64_t step = 0; step < stage.steps; ++step) EXPECT_EQ(source.needs[step], needs.at(step));
  EXPECT_FALSE(uses(nest_of(graph, stage, 1).reduction.value_or(Reduction()).term, kStep));
}

TEST(Nest, RowsOfAPointwiseConvolutionAreOneRunOfPixels) {
  Network net;
  const Graph graph = rewrite(net.finish(net.conv(net.input({9, 7, 2}), 4, 1)));
  const Nest nest = nest_of(graph, first_stage(graph), 4);
  EXPECT_TRUE(nest.outer.empty());
  EXPECT_EQ(nest.pixel.extent, 28);
}

Tile avx2_tile(Network& net, const Tensor& output) {
  const Graph graph = rewrite(net.finish(output));
  return choose_tile(nest_of(graph, first_stage(graph), 1), target_named("x86-avx2"));
}

TEST(Tile, TheAccessPatternPicksTheSchedule) {
  Network dense;
  const Tile product = avx2_tile(dense, dense.conv(dense.input({2, 48, 32}), 32, 1));
  EXPECT_EQ(product.schedule, TileOrder::outer_product);
  EXPECT_EQ(product.pixels * product.vectors, 12);

  Network separable;
  EXPECT_EQ(avx2_tile(separable, separable.depthwise(separable.input({4, 48, 32}), 3)).schedule, TileOrder::depthwise);

  Network narrow;
  EXPECT_EQ(avx2_tile(narrow, narrow.conv(narrow.input({2, 48, 256}), 2, 1)).schedule, TileOrder::along_lanes);
}

TEST(Tile, Int8IsStagedForADotOfPairs) {
  Network net(Scalar::i8);
  const Tile tile = avx2_tile(net, net.conv(net.input({4, 48, 16}), 16, 3));
  EXPECT_EQ(tile.scratch, 3 * (tile.pixels + 2) * 16 * 2);
}

}  // namespace
}  // namespace weir

#include "weir/rewrite/stripes.h"

#include <gtest/gtest.h>

#include <random>

#include "weir/graph/builder.h"
#include "weir/graph/evaluate.h"
#include "weir/graph/text.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

// Integer networks on images of rows by columns by channels, so that results compare exactly.
class Stripes : public testing::Test {
 protected:
  Array noise(const Shape& shape) {
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values) value = static_cast<int64_t>(random() % 256) - 128;
    return Array::of_integers(Scalar::i8, shape, values);
  }

  Tensor input(const Shape& shape) {
    inputs.push_back(noise(shape));
    return b.input({"x", Scalar::i8, shape});
  }

  static Expr wide(const Expr& e) { return cast(Scalar::i32, e); }
  static Expr narrow(const Expr& sum) { return saturate(Scalar::i8, sum / 256); }

  Tensor pointwise(const Tensor& x, int64_t channels) {
    const Tensor weights = b.constant(noise({channels, x.shape[2]}));
    const Tensor bias = b.constant(noise({channels}));
    return b.reduce(
        {x.shape[0], x.shape[1], channels}, Op::add, {x.shape[2]},
        [&](const Index& i, const Index& r) {
          return wide(x({i[0], i[1], r[0]})) * wide(weights({i[2], r[0]}));
        },
        [&](const Index& i, const Expr& total) { return narrow(total + 64 * wide(bias({i[2]}))); });
  }

  // 3x3, padded on all sides.
  Tensor depthwise(const Tensor& x, int64_t stride) {
    const Tensor weights = b.constant(noise({3, 3, x.shape[2]}));
    const auto term = [&](const Index& i, const Index& r) {
      const Expr row = i[0] * stride + r[0] - 1;
      const Expr column = i[1] * stride + r[1] - 1;
      const Expr inside = within(row, 0, x.shape[0]) & within(column, 0, x.shape[1]);
      return wide(select(inside, x({row, column, i[2]}), 5)) * wide(weights({r[0], r[1], i[2]}));
    };
    return b.reduce({ceil_div(x.shape[0], stride), ceil_div(x.shape[1], stride), x.shape[2]}, Op::add, {3, 3}, term,
                    [](const Index&, const Expr& total) { return narrow(total); });
  }

  Tensor residual_block(const Tensor& x, int64_t expanded) {
    const Tensor y = pointwise(depthwise(pointwise(x, expanded), 1), x.shape[2]);
    return b.map(x.shape, [&](const Index& i) { return saturate(Scalar::i8, wide(x(i)) + wide(y(i))); });
  }

  Graph finish(const Tensor& result) {
    b.output("y", result);
    return choose_row_axes(fuse_epilogues(std::move(b).finish()));
  }

  // Checks the result too.
  StripedGraph cut(const Graph& graph, const std::vector<Striping>& stripings) {
    StripedGraph striped = cut_into_stripes(graph, stripings);
    EXPECT_GT(striped.graph.parts.size(), graph.parts.size());
    EXPECT_TRUE(evaluate(striped.graph, inputs) == evaluate(graph, inputs)) << to_text(striped.graph);
    return striped;
  }

  Builder b;
  std::vector<Array> inputs;
  std::mt19937 random;
};

TEST_F(Stripes, ColumnsOfEveryWidthKeepTheResult) {
  const Graph graph = finish(residual_block(depthwise(residual_block(input({5, 13, 2}), 6), 2), 4));
  for (int64_t count = 2; count <= 7; ++count) cut(graph, {{0, graph.parts.size(), {"i1", 7}, count}});
}

TEST_F(Stripes, HalosAreCounted) {
  const Graph graph = finish(depthwise(pointwise(input({4, 12, 2}), 5), 1));
  // Each of two seams adds two columns of 4 rows by 5 channels, at 2 products each.
  EXPECT_EQ(cut(graph, {{0, 2, {"i1", 12}, 3}}).halo_macs, 2 * 2 * 4 * 5 * 2);
}

TEST_F(Stripes, ChannelsCarryTheirSumsAndRecomputeNothing) {
  const Graph graph = finish(residual_block(input({4, 5, 3}), 10));
  for (const int64_t count : {2, 3, 4, 10}) {
    const StripedGraph striped = cut(graph, {{0, 3, {"r0", 10}, count}});
    EXPECT_EQ(std::ssize(striped.graph.parts), 3 * count);
    EXPECT_EQ(striped.halo_macs, 0);
  }
}

TEST_F(Stripes, AMaximumIsCarriedAsAMaximum) {
  const Tensor x = pointwise(input({3, 4, 2}), 9);
  const auto term = [&](const Index& i, const Index& r) { return x({i[0], i[1], r[0]}); };
  cut(finish(b.reduce({3, 4}, Op::max, {9}, term)), {{0, 2, {"r0", 9}, 3}});
}

TEST_F(Stripes, NeighbouringRunsAreCutDifferently) {
  const Graph graph = finish(residual_block(residual_block(input({4, 8, 3}), 8), 6));
  cut(graph, {{0, 3, {"i1", 8}, 2}, {3, 6, {"r0", 6}, 3}});
}

TEST_F(Stripes, EachSideOfAConcatenationIsComputedOnlyWhereItIsRead) {
  const Tensor x = input({3, 4, 2});
  const Tensor left = pointwise(x, 4);
  const Tensor right = pointwise(x, 4);
  const Tensor both = b.map({3, 4, 8}, [&](const Index& i) {
    return select(less(i[2], 4), left(i), right({i[0], i[1], i[2] - 4}));
  });
  const Graph graph = finish(depthwise(both, 1));
  EXPECT_EQ(cut(graph, {{0, graph.parts.size(), {"i2", 8}, 2}}).halo_macs, 0);
}

}  // namespace
}  // namespace weir

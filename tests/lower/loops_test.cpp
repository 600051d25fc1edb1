// Loops over columns and channels, run by the checking interpreter on exactly their workspace, give what the graph
// gives.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "tests/graph/network.h"
#include "tests/lower/interpreted.h"
#include "tests/lower/one_cascade.h"
#include "weir/plan/to_schedule.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

class Loops : public testing::TestWithParam<std::tuple<std::string, Scalar>> {
 protected:
  // Also expects the schedule to come back from the draft.
  Draft run(const std::string& text, int64_t threads = 1) {
    SCOPED_TRACE(text);
    Draft draft = scheduled(graph, target, text, threads);
    check(net, graph, draft, target);
    const Schedule again = parse_schedule(to_text(to_schedule(draft, target)));
    const Draft second = from_schedule(form_of(graph), again, target, Io::shared, {.threads = threads}).front();
    EXPECT_EQ(second.cycles, draft.cycles);
    return draft;
  }

  // It expands to `channels`, filters each, and projects back.
  void make_block(const Shape& shape, int64_t channels, int64_t stride = 1) {
    const Tensor x = net.input(shape);
    const Tensor y = net.conv(net.depthwise(net.conv(x, channels, 1), 3, stride), shape[2], 1);
    graph = rewrite(net.finish(stride == 1 ? net.add(x, y) : y));
  }

  Bytes workspace_of(const Draft& draft) const { return UnplacedPlan(draft, target, Io::shared).placed().workspace; }

  const Target target = target_named(std::get<0>(GetParam()));
  Network net{std::get<1>(GetParam())};
  Graph graph;
};

TEST_P(Loops, ColumnsOfEveryWidth) {
  make_block({4, 13, 3}, 5, 2);
  for (int64_t width = 1; width < 7; ++width)
    run(fmt::format("recomputing i1 by {} {{ rolling rows by 1 {{ #0 #1 #2 }} }}", width));
  run("recomputing i1 by 1 edges 2 { rolling rows by 1 scattered { #0 recomputed #1 #2 } }");
  run("recomputing i1 by 2 { #0 rolling rows by 2 { #1 #2 } }");
}

TEST_P(Loops, PiecesAreJoined) {
  make_block({4, 9, 3}, 5);
  run("recomputing i1 by 2 { rolling rows by 1 { #0 #1 #2 } } #2 joined");
  run("recomputing i1 by 1 edges 3 { rolling rows by 1 scattered { #0 #1 #2 } } rolling rows by 1 scattered { #2 "
      "joined }");
}

TEST_P(Loops, HalosAreCountedAndTheMiddleSharesItsKernels) {
  graph = rewrite(net.finish(net.depthwise(net.conv(net.input({4, 12, 2}), 5, 1), 3)));
  const Draft draft = run("recomputing i1 by 2 { #0 #1 }");
  // Each of five seams adds two columns of 4 rows by 5 channels, at 2 products each.
  EXPECT_EQ(recomputed_macs(draft), 5 * 2 * 4 * 5 * 2);
  EXPECT_EQ(peel_sizes(draft.graph().parts[0]), (std::vector<int64_t>{1, 4, 1}));
}

TEST_P(Loops, ChannelsCarryTheirSumsAndRecomputeNothing) {
  make_block({4, 5, 3}, 19);
  for (const int64_t width : {1, 8, 10}) {
    EXPECT_EQ(recomputed_macs(run(fmt::format("reducing r2 by {} {{ rolling rows by 2 {{ #0 #1 #2 }} }}", width))), 0);
  }
  run("reducing r2 by 8 { #0 #1 #2 }");
}

TEST_P(Loops, AnInnerLoopHoldsOneStripeOfAWindow) {
  make_block({6, 5, 3}, 36);
  const Draft inner = run("rolling rows by 1 scattered { reducing r2 by 8 { #0 recomputed #1 #2 } }");
  EXPECT_LT(workspace_of(inner), workspace_of(run("rolling rows by 1 scattered { #0 recomputed #1 #2 }")));
  run("rolling rows by 1 { #0 reducing r2 by 8 { #1 #2 } }");
  run("rolling rows by 1 scattered { recomputing i2 by 7 { #0 recomputed #1 } #2 }");
  run("rolling rows by 1 { #0 recomputing i1 by 2 { #1 #2 } }");
}

TEST_P(Loops, AMaximumIsCarriedOverRowsAndColumnsAtOnce) {
  graph = rewrite(net.finish(net.global_max(net.conv(net.input({5, 7, 2}), 9, 3))));
  run("reducing r1 by 2 { rolling rows by 1 { #0 #1 } }");
  run("rolling rows by 1 { reducing r1 by 3 { #0 #1 } }");
  run("recomputing i0 by 4 { rolling rows by 1 { #0 #1 } }");
  run("rolling rows by 1 { recomputing i0 by 4 { #0 #1 } }");
}

TEST_P(Loops, AStripeMayLieOnOneSideOfAConcatenation) {
  const Tensor x = net.input({3, 4, 2});
  const Tensor left = net.conv(x, 4, 1);
  const Tensor right = net.conv(x, 4, 3);
  const Tensor both = net.builder().map({3, 4, 8}, [&](const Index& i) {
    return select(less(i[2], 4), left(i), right({i[0], i[1], i[2] - 4}));
  });
  graph = choose_row_axes(net.finish(net.depthwise(both, 3)));
  for (const int64_t width : {2, 3, 4})
    run(fmt::format("recomputing i2 by {} {{ rolling rows by 1 {{ #0 #1 #2 #3 }} }}", width));
}

TEST_P(Loops, TasksRunInsideThem) {
  make_block({8, 9, 3}, 20);
  run("recomputing i1 by 3 { parallel rows in 2 { rolling rows by 1 { #0 #1 #2 } } }", 2);
  run("reducing r2 by 8 { parallel rows in 3 { rolling rows by 2 { #0 #1 #2 } } }", 3);
  run("rolling rows by 1 { #0 reducing r2 by 8 { #1 parallel pixels in 2 { #2 } } }", 2);
}

INSTANTIATE_TEST_SUITE_P(Targets, Loops,
                         testing::Values(std::tuple("c", Scalar::f32), std::tuple("x86-avx2", Scalar::f32),
                                         std::tuple("x86-avx512", Scalar::i8), std::tuple("cortex-m4", Scalar::i8),
                                         std::tuple("cortex-m55", Scalar::i8)));

}  // namespace
}  // namespace weir

// Each test spoils a right plan in one way, and the lowering must refuse it.

#include <gmock/gmock.h>

#include <random>

#include "tests/graph/network.h"
#include "tests/lower/one_cascade.h"
#include "weir/backend/gpu/prepare.h"
#include "weir/lower/lower.h"
#include "weir/lower/shadow.h"
#include "weir/plan/launches.h"
#include "weir/plan/reads.h"
#include "weir/plan/routine_plan.h"
#include "weir/rewrite/rewrite.h"

namespace weir {
namespace {

class PlantedFault : public testing::Test {
 protected:
  void plan_classifier(int64_t height, bool scattered, bool recompute = false) {
    Network net(Scalar::i8);
    graph = rewrite(classifier(net));
    adopt(one_cascade(graph, target, height, scattered, recompute), Io::shared);
  }

  void adopt(const Draft& draft, Io io) {
    plan = UnplacedPlan(draft, target, io).placed();
    lower(plan, target);
  }

  void expect_refusal(const std::string& reason = "is not there when it is read") const {
    EXPECT_THAT([&] { lower(plan, target); }, testing::ThrowsMessage<std::logic_error>(testing::HasSubstr(reason)));
  }

  Home& home_of_part(size_t part) { return plan.homes.at(graph.parts[part].output); }
  Slot& slot(size_t part) { return plan.cascades[0].cascade.slots[part]; }

  Target target = target_named("cortex-m4");
  Graph graph;
  Plan plan;
};

TEST_F(PlantedFault, ARingIsOneRowShort) {
  plan_classifier(1, false);
  --home_of_part(1).ring_rows;
  expect_refusal();
}

TEST_F(PlantedFault, AStripeRunsPastTheEndOfItsRing) {
  plan_classifier(2, false);
  ASSERT_TRUE(slot(1).stage->pointwise);
  home_of_part(1).offset = plan.workspace;
  home_of_part(1).ring_rows += 1;
  plan.workspace *= 2;
  expect_refusal();
}

TEST_F(PlantedFault, TwoRingsShareOneByte) {
  plan_classifier(1, false);
  const Bytes ring = home_of_part(1).ring_rows * rows_of(graph.tensors[graph.parts[1].output]).bytes;
  home_of_part(1).offset = plan.workspace;
  home_of_part(0).offset = plan.workspace + ring;
  plan.workspace *= 3;
  lower(plan, target);
  --home_of_part(0).offset;
  expect_refusal();
}

TEST_F(PlantedFault, AReaderRunsOneTickEarly) {
  plan_classifier(1, false);
  --slot(2).lag;
  expect_refusal();
}

TEST_F(PlantedFault, TwoScatteredRowsHaveOnePlace) {
  plan_classifier(1, true);
  home_of_part(1).row_offsets[5] = home_of_part(1).row_offsets[4];
  expect_refusal();
}

TEST_F(PlantedFault, ARecomputedRowIsLeftOut) {
  plan_classifier(1, true, true);
  ASSERT_TRUE(slot(1).recomputed);
  home_of_part(1).row_offsets[7] = -1;
  expect_refusal();
}

TEST_F(PlantedFault, ScratchCoversTheInput) {
  plan_classifier(1, false);
  ASSERT_GT(plan.cascades[0].price.scratch, 0);
  plan.scratch_offsets[0] = plan.homes.at(graph.inputs[0].tensor).offset;
  expect_refusal();
}

TEST_F(PlantedFault, SumsLieInARing) {
  plan_classifier(1, false);
  plan.sums.begin()->second.offset = home_of_part(0).offset;
  expect_refusal();
}

TEST_F(PlantedFault, TheWorkspaceIsOneByteShort) {
  plan_classifier(1, false);
  --plan.workspace;
  expect_refusal("leaves its memory");
}

TEST_F(PlantedFault, ALaterPartOverwritesAnOutput) {
  Network net;
  const Tensor x = net.input({4, 4, 2});
  net.builder().output("first", net.conv(x, 2, 3));
  graph = rewrite(net.finish(net.conv(x, 2, 3)));
  adopt(without_cascades(form_of(graph), target, Io::shared), Io::shared);
  home_of_part(1).offset = home_of_part(0).offset;
  expect_refusal();
}

TEST_F(PlantedFault, AStreamedRowArrivesLate) {
  Network net;
  graph = with_reads(rewrite(net.finish(net.conv(net.input({12, 4, 2}), 2, 3))));
  const std::vector<Draft> drafts = search_cascades(form_of(graph), target, Io::stream);
  adopt(drafts.front(), Io::stream);
  ASSERT_EQ(plan.cascades.size(), 1U);
  ++slot(0).lag;
  expect_refusal();
}

TEST_F(PlantedFault, StateIsUpdatedInPlaceWhileItIsStillNeeded) {
  Network net;
  const Tensor state = net.builder().state("s", Array::of_integers(Scalar::f32, {4, 4, 2}, std::vector<int64_t>(32)));
  const Tensor next = net.conv(net.add(state, net.input({4, 4, 2})), 2, 3);
  net.builder().update(state, next);
  graph = rewrite(net.finish(net.add(net.conv(next, 2, 3), state)));
  adopt(without_cascades(form_of(graph), target, Io::separate), Io::separate);
  plan.homes.at(graph.states[0].after).kind = Home::Kind::state;
  expect_refusal();
}

TEST_F(PlantedFault, TheBodyOfAScanIsWrong) {
  Network net;
  const Tensor start = net.input({4, 4, 2});
  const auto step = [&](const Tensors& carried, const Tensors& /*slices*/) {
    return Tensors{net.conv(net.conv(net.conv(carried[0], 2, 3), 2, 3), 2, 3)};
  };
  graph = rewrite(net.finish(net.builder().scan(3, {start}, {}, step)[0]));
  adopt(without_cascades(form_of(graph), target, Io::shared), Io::shared);
  const auto routine = std::make_shared<RoutinePlan>(*slot(0).routine);
  slot(0).routine = routine;
  Plan& body = routine->subgraphs[0];

  body.workspace += plan.workspace;
  expect_refusal("leaves its memory");
  body.workspace -= plan.workspace;
  for (auto& [tensor, home] : body.homes) home.offset = 0;
  expect_refusal();
}

class PlantedFaultInStripes : public PlantedFault {
 protected:
  void follow(const std::string& text) {
    Network net(Scalar::i8);
    graph = rewrite(net.finish(net.conv(net.depthwise(net.conv(net.input({6, 8, 3}), 24, 1), 3), 3, 1)));
    adopt(scheduled(graph, target, text), Io::shared);
  }

  Home& home_in(size_t cascade) { return plan.homes.at(plan.cascades[cascade].cascade.slots[0].stage->part.output); }
};

TEST_F(PlantedFaultInStripes, AStripeOverwritesTheInputThatTheNextNeeds) {
  follow("reducing r2 by 8 { #0 #1 #2 }");
  plan.homes.at(graph.inputs[0].tensor).offset = home_in(1).offset = plan.workspace;
  plan.workspace *= 2;
  expect_refusal();
}

TEST_F(PlantedFaultInStripes, AStripeOverwritesTheSumsOfTheOneBefore) {
  follow("reducing r2 by 8 { #0 #1 #2 }");
  plan.sums.begin()->second.offset = home_in(0).offset = plan.workspace;
  home_in(1).offset = 2 * plan.workspace;
  plan.workspace *= 3;
  expect_refusal("the sums of");
}

TEST_F(PlantedFaultInStripes, AStripeOverwritesTheColumnsOfTheOneBefore) {
  follow("recomputing i1 by 4 { #0 #1 #2 }");
  home_of_part(2).offset = home_in(0).offset = plan.workspace;
  plan.workspace *= 2;
  lower(plan, target);
  home_in(3).offset = home_of_part(2).offset;
  expect_refusal();
}

class PlantedFaultOnAGpu : public PlantedFault {
 protected:
  void follow(const std::string& text) {
    target = target_named("cuda");
    Network net;
    const Tensor first = net.conv(net.input({16, 16, 4}), 64, 3);
    graph = gpu::prepared(net.finish(net.conv(net.depthwise(first, 3), 4, 1)), true, gpu_of(target));
    adopt(scheduled(graph, target, text, 1, Io::separate), Io::separate);
  }

  void run_apart() { follow("parallel i0 by 1 { #0 } parallel i0 by 1 { #1 } parallel i0 by 1 { #2 }"); }

  gpu::Launch& fused_launch() {
    follow("parallel i0 by 4, i1 by 4 { reducing r2 by 16 { #0 #1 #2 } }");
    const auto fusion = std::make_shared<gpu::Fusion>(*slot(0).launch);
    slot(0).launch = fusion;
    return fusion->launch;
  }

  gpu::Piece& piece_of_part(gpu::Launch& launch, size_t part) const {
    return *std::ranges::find(launch.pieces, graph.parts[part].output, &gpu::Piece::tensor);
  }
};

TEST_F(PlantedFaultOnAGpu, ALaunchOverwritesWhatItReads) {
  run_apart();
  home_of_part(1).offset = home_of_part(0).offset;
  expect_refusal();
}

TEST_F(PlantedFaultOnAGpu, TheWorkspaceIsOneByteShort) {
  run_apart();
  --plan.workspace;
  expect_refusal("leaves its memory");
}

TEST_F(PlantedFaultOnAGpu, TwoLaunchesChangePlaces) {
  run_apart();
  std::swap(plan.cascades[0], plan.cascades[1]);
  expect_refusal();
}

TEST_F(PlantedFaultOnAGpu, AHaloIsOneRowShort) {
  --piece_of_part(fused_launch(), 0).box[0].extent;
  expect_refusal("in a workgroup's tile");
}

TEST_F(PlantedFaultOnAGpu, AChunkDoesNotMoveWithTheSweep) {
  piece_of_part(fused_launch(), 1).box[2].origin = {};
  expect_refusal("in a workgroup's tile");
}

TEST_F(PlantedFaultOnAGpu, TheGridIsOneWorkgroupShort) {
  --fused_launch().grid[1].extent;
  expect_refusal("is not covered");
}

TEST_F(PlantedFaultOnAGpu, TheSweepIsOneStepShort) {
  --fused_launch().steps;
  expect_refusal("misses the last terms");
}

// The audit leaps over most of these ticks.
class PlantedFaultInALongLoop : public PlantedFault {
 protected:
  static constexpr int64_t kRows = 100'000'000;

  void SetUp() override {
    Network net(Scalar::i8);
    const Tensor x = net.builder().input({"x", Scalar::i8, {kRows, 1, 2}});
    graph = rewrite(net.finish(net.conv(net.conv(net.conv(x, 2, 3), 2, 5, 2), 4, 3)));
    adopt(one_cascade(graph, target, 4, false, false), Io::shared);

    // The input, the output and the rings, each with room of its own.
    input().offset = 0;
    home_of_part(2).offset = 4 * kRows;
    home_of_part(0).offset = 8 * kRows;
    home_of_part(1).offset = 8 * kRows + 1024;
    plan.scratch_offsets[0] = 8 * kRows + 2048;
    plan.workspace = 9 * kRows;
    lower(plan, target);
  }

  Home& input() { return plan.homes.at(graph.inputs[0].tensor); }
};

TEST_F(PlantedFaultInALongLoop, ARingIsOneStripeShort) {
  home_of_part(0).ring_rows -= 4;
  expect_refusal();
}

TEST_F(PlantedFaultInALongLoop, ARingLiesInTheMiddleOfTheInput) {
  home_of_part(1).offset = kRows + 4;
  expect_refusal("row 50000002 of");
}

TEST_F(PlantedFaultInALongLoop, TheOutputRunsThroughARingHalfWay) {
  home_of_part(1).offset = 5 * kRows;
  expect_refusal();
}

TEST_F(PlantedFaultInALongLoop, TheOutputStartsInTheMiddleOfTheInput) {
  home_of_part(2).offset = 0;
  input().offset = kRows / 2;
  lower(plan, target);
  home_of_part(2).offset = kRows;
  expect_refusal("row 25000000 of");
}

TEST(Shadow, AgreesWithOneEntryForEachByte) {
  std::mt19937 random;
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  Shadow shadow;
  shadow.grant({0, 24, 9, 0});
  std::vector<std::pair<int64_t, Bytes>> bytes(24, {9, 0});
  for (int round = 0; round < 5000; ++round) {
    const Bytes address = below(26) - 1;
    const Stretch stretch{address, 1 + below(6), below(2), address + below(2)};
    const std::pair content(stretch.owner, stretch.position - address);
    const bool inside = address >= 0 && address + stretch.size <= 24;
    const auto covered = inside ? std::span(bytes).subspan(address, stretch.size) : std::span(bytes).first(0);
    ASSERT_EQ(shadow.holds(stretch), std::ranges::count(covered, content) == stretch.size);
    ASSERT_EQ(shadow.write(stretch), inside);
    std::ranges::fill(covered, content);
  }
}

}  // namespace
}  // namespace weir

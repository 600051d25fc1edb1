// The hand-written kernels, through each pass and then the interpreter. test_kernels.py runs them on devices.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/interpreter/harness.h"
#include "weir/backend/gpu/passes/passes.h"
#include "weir/ir/text.h"
#include "weir/support/files.h"

namespace weir {
namespace {

// Returns whether there are that many.
bool remove_barrier(Module& module, int number) {
  for (Function& function : module.functions) {
    walk(function.body, [&](Stmt& stmt) {
      if (std::holds_alternative<Barrier>(stmt) && number-- == 0) stmt = Comment{"no barrier"};
    });
  }
  return number < 0;
}

void expect_each_pass_keeps_results(Module module, const Target& target) {
  const std::vector<Array> expected = run_on_ramps(module).outputs;
  for (const Pass& pass : gpu::passes()) {
    const std::string text = to_text(module = run_verified(pass, std::move(module), target));
    const std::string error = error_of([&] {
      if (run_on_ramps(parse_module(text)).outputs != expected) fail("the results differ");
    });
    ASSERT_EQ(error, "no error") << "after " << pass.name << ":\n" << text;
  }
}

void expect_results_kept(std::string_view text) {
  expect_each_pass_keeps_results(parse_module(text), target_named("cuda"));
}

TEST(Partition, EachReplicaFillsItsOwnScratchThroughAView) {
  expect_results_kept(R"(
    func bump(p: i32[1]) { p[0] = p[0] + 1 }
    kernel k(x: const i32[64], y: i32[64]) {
      allocate top: i32[] {
        top[] = 0
        if x[1] > 0 { allocate p: i32[1] { p[0] = 5  call bump(p)  top[] = p[0] } }
        for parallel i in 0..64 { y[i] = x[i] + top[] }
      }
    })");
}

TEST(Partition, AReductionMayCombineSeveralTermsOrNone) {
  expect_results_kept(R"(
    kernel k(x: const i32[100], y: i32[3]) {
      for parallel i in 0..3 { y[i] = i }
      for reduce j in 0..100 {
        y[0] = 1 + y[0] + x[j] - j / 2
        y[1] = max(max(y[1], x[j]), 7)
        y[2] = y[2] + x[j] * 0
      }
    })");
}

TEST(Partition, AReductionMayStandAroundParallelLoops) {
  expect_results_kept(R"(
    kernel k(x: const i32[5, 64], y: i32[64]) {
      for parallel i in 0..64 { y[i] = 0 }
      for reduce j in 0..5 { for parallel i in 0..64 { y[i] = y[i] + x[j, i] } }
    })");
}

TEST(Partition, AReductionsResultKeepsItsGuardsInOrder) {
  expect_results_kept(R"(
    kernel k(x: const i32[3, 64], y: i32[3]) {
      for parallel i in 0..3 { y[i] = 0 }
      for parallel i in 0..4 { for reduce j in 0..64 { if i < 3 { if x[i, 0] > 0 { y[i] = y[i] + x[i, j] } } } }
    })");
}

TEST(Partition, AVectorNeedNotBeAligned) {
  expect_results_kept(R"(
    kernel k(x: const f32[65], y: f32[64], z: f32[65]) {
      z[0] = 0.0
      for parallel i in 0..16 { y[i * 4 : 4] = x[i * 4 + 1 : 4]  z[i * 4 + 1 : 4] = x[i * 4 : 4] }
    })");
}

class Kernels : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  static Module written() {
    return parse_module(as_text(read_file(std::filesystem::path(WEIR_KERNELS) / (std::get<0>(GetParam()) + ".weir"))));
  }
  static Target target() { return target_named(std::get<1>(GetParam())); }
};

TEST_P(Kernels, KeepTheirResultsThroughEachPass) { expect_each_pass_keeps_results(written(), target()); }

// So no barrier is idle, and the interpreter misses none. A thread that runs ahead of a writer finds its bytes
// unwritten.
TEST_P(Kernels, FailWithoutAnyOneOfTheirBarriers) {
  Module module = written();
  for (const Pass& pass : gpu::passes()) module = run_verified(pass, std::move(module), target());
  int barriers = 0;
  for (Module broken = module; remove_barrier(broken, barriers); broken = module, ++barriers) {
    EXPECT_THAT(error_of([&] { run_on_ramps(broken); }), testing::ContainsRegex("race|nothing wrote it")) << barriers;
  }
  EXPECT_EQ(barriers == 0, std::get<0>(GetParam()) == "plain");
}

INSTANTIATE_TEST_SUITE_P(Each, Kernels,
                         testing::Combine(testing::Values("blur", "center", "oversize", "plain", "product", "transpose",
                                                          "tree"),
                                          testing::Values("cuda", "opencl")));

}  // namespace
}  // namespace weir

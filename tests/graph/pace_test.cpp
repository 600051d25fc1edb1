#include "weir/graph/pace.h"

#include <gtest/gtest.h>

#include <utility>

#include "tests/ir/random_expr.h"

namespace weir {
namespace {

std::optional<Pace> pace_along_i(const Expr& e, Interval steps) {
  return pace_of(e, {{"i", steps}, {"j", {0, 2}}}, {{"i", {1, 1}}});
}

TEST(Pace, IsThatOfTheSideThatAClampTakes) {
  const Expr i = variable("i");
  const Expr address = min(i * 2 + variable("j"), 1000) / 8 * 640;
  EXPECT_EQ(pace_along_i(address, {0, 400}), (Pace{4, 640}));
  EXPECT_EQ(pace_along_i(address, {500, 900}), (Pace{1, 0}));
  EXPECT_EQ(pace_along_i(address, {0, 900}), std::nullopt);
  EXPECT_EQ(pace_along_i(i / 2 % 3, {0, 900}), (Pace{6, 0}));
  EXPECT_EQ(pace_along_i(i * i, {0, 900}), std::nullopt);
  EXPECT_EQ(pace_along_i(i * 4, {0, INT32_MAX / 2}), std::nullopt);
}

TEST(Pace, HoldsAtEveryStepOfEveryRun) {
  EXPECT_TRUE(rc::check([] {
    const Expr e = random_index(4);
    const auto at = [&](int64_t i, int64_t j) { return bounds(e, {{"i", {i, i}}, {"j", {j, j}}}); };
    const auto runs = steady_runs(60, [&](Interval steps) { return pace_along_i(e, steps); });
    int64_t next = 0;
    for (const auto& [steps, pace] : runs.value()) {
      RC_ASSERT(std::exchange(next, steps.max + 1) == steps.min);
      for (int64_t i = steps.min; i + pace.period <= steps.max; ++i) {
        const Interval before = at(i, i % 3);
        const Interval after = at(i + pace.period, i % 3);
        if (before.min == before.max && after.min == after.max) RC_ASSERT(after.min - before.min == pace.shift);
      }
    }
    RC_ASSERT(next == 60);
  }));
}

}  // namespace
}  // namespace weir

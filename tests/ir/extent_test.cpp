#include "weir/ir/extent.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/ir/random_expr.h"
#include "weir/ir/simplify.h"
#include "weir/support/error.h"

namespace weir {
namespace {

Extent open_n() { return Extent(size_variable("dim_n", 1, 12)); }
Extent open_m() { return Extent(size_variable("dim_m", 0, 5)); }

int64_t value_at(const Expr& e, int64_t n, int64_t m) {
  return as_integer(simplify(substitute(e, {{"dim_n", n}, {"dim_m", m}}))).value_or(INT64_MIN);
}

TEST(Extent, HasOneFormForEqualFormulas) {
  const Extent n = open_n();
  const Extent m = open_m();
  EXPECT_EQ((n + 1) * (2 * n - 1), n * n * 2 + n - 1);
  EXPECT_EQ(n * m * 12 / (4 * n), m * 3);
  EXPECT_EQ(ceil_div(ceil_div(n, 2), 2), (n + 3) / 4);
  EXPECT_EQ(min(n, 1000), n);
  EXPECT_EQ(max(n, m), max(m, n));
  EXPECT_EQ(n - n, 0);
}

TEST(Extent, HasTightBoundsWhereASizeOccursTwice) {
  const Extent n = open_n();
  EXPECT_EQ(range_of(n - n / 2), (Interval{1, 6}));
  EXPECT_EQ(range_of(n * (13 - n)), (Interval{12, 42}));
  EXPECT_EQ(n / 2 + (n + 1) / 2 - n, 0);
}

TEST(Extent, IsNoNumberWhileItIsOpen) {
  EXPECT_THAT([] { return static_cast<int64_t>(open_n() + 1); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("n + 1")));
}

TEST(Extent, KeepsTheValueOfItsArithmetic) {
  EXPECT_TRUE(rc::check([] {
    const int64_t n = *rc::gen::inRange(1, 13);
    const int64_t m = *rc::gen::inRange(0, 6);
    std::vector<std::pair<Extent, Extent>> made{{open_n(), n}, {open_m(), m}, {2, 2}, {3, 3}};
    for (int step = 0; step < 4; ++step) {
      const auto [a, b] =
          std::pair(made[*rc::gen::inRange<size_t>(0, made.size())], made[*rc::gen::inRange<size_t>(0, 4)]);
      const Op op = *rc::gen::element(Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max);
      if ((op == Op::div || op == Op::mod) && b.first.least() <= 0) continue;
      const auto& [open, fixed] = made.emplace_back(combine(op, a.first, b.first), combine(op, a.second, b.second));
      RC_ASSERT(value_at(open, n, m) == fixed.bound());
      RC_ASSERT(open.least() <= fixed.bound() && fixed.bound() <= open.bound());
    }
  }));
}

TEST(Extent, StaysOutOfAReshapesIndicesUnlessItIsAStride) {
  const Extent n = open_n();
  const Extent m = open_m();
  const Index i{variable("i"), variable("j"), variable("k")};
  for (const Expr& index : index_before_reshape({m, n * 6}, {m, n, 6}, i)) EXPECT_FALSE(simplify(index).uses_sizes());
  const Index source = index_before_reshape({m * n, 6}, {m, n, 6}, {2, 3, 4});
  EXPECT_EQ(value_at(source[0], 7, 5), 17);
  EXPECT_EQ(value_at(source[1], 7, 5), 4);
}

}  // namespace
}  // namespace weir

#include "weir/ir/function_builder.h"

#include <gtest/gtest.h>

#include "weir/ir/text.h"

namespace weir {
namespace {

TEST(FunctionBuilder, GivesWhatTheTextDoes) {
  FunctionBuilder f("peaks");
  const Elements x = f.input("x", Scalar::i8, {2, 8});
  const Elements y = f.output("y", Scalar::i8, {2});
  f.parallel("a", 2, [&](const Expr& a) {
    const Expr peak = f.local("peak", Scalar::i8, {})();
    f.set(peak, -128);
    const Expr ties = f.local("ties", Scalar::i32, {1})(0);
    f.loop("i", a, 8, [&](const Expr& i) {
      const Expr value = f.let("value", x(a, i));
      const auto rise = [&] { f.set(peak, value); };
      f.when(less(peak, value), rise, [&] { f.set(ties, i); });
    });
    f.set(y(a), peak);
  });
  f.set(y(0), 0);
  const Module written = parse_module(R"(
    func peaks(x: const i8[2, 8], y: i8[2]) {
      for parallel a in 0..2 {
        allocate peak: i8[] in private {
          peak[] = -128
          allocate ties: i32[1] in private {
            for i in a..8 {
              let value = x[a, i]
              if peak[] < value { peak[] = value } else { ties[0] = i }
            }
            y[a] = peak[]
          }
        }
      }
      y[0] = 0
    })");
  const Function built = std::move(f).finish();
  EXPECT_TRUE(built == written.functions.back()) << to_text(built);
}

}  // namespace
}  // namespace weir

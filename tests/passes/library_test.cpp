#include "weir/passes/library.h"

#include <gtest/gtest.h>

#include "weir/ir/text.h"

namespace weir {
namespace {

TEST(Library, HoldsEachKernelOnce) {
  Library library;
  const auto add = [&](std::string_view text) { return library.add("layer", parse_module(text).functions.back()); };
  const std::string first = add("func f(y: f32[4]) { for i in 0..4 { y[i] = 0.0 } }");
  EXPECT_EQ(add("func g(y: f32[4]) { for i in 0..4 { y[i] = 0.0 } }"), first);
  EXPECT_NE(add("func f(y: f32[4]) { for vector i in 0..4 { y[i] = 0.0 } }"), first);
  EXPECT_NE(add("func f(y: f32[4]) { for i in 0..4 { y[i] = -0.0 } }"), first);
  EXPECT_EQ(std::move(library).finish({"main"}).functions.size(), 4);
}

}  // namespace
}  // namespace weir

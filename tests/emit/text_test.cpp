#include <gmock/gmock.h>

#include <cmath>

#include "weir/emit/c_constants.h"
#include "weir/emit/c_text.h"

namespace weir {
namespace {

TEST(CText, ANameCannotLeaveItsComment) { EXPECT_EQ(c_comment_text("a*/b?\?/\n\\\xff"), "a%2A/b%3F%3F/%0A%5C%FF"); }

TEST(CText, LocalsAvoidKeywordsAndEachOther) {
  EXPECT_EQ(c_local("sum"), "sum");
  EXPECT_EQ(c_local("int"), "v_int");
  EXPECT_EQ(c_local("v_int"), "v_v_int");
}

TEST(CText, LiteralsKeepTheirValueAndType) {
  EXPECT_EQ(c_literal(Scalar::f32, {.real = 0.1F}), "0.1f");
  EXPECT_EQ(c_literal(Scalar::f32, {.real = -0.0}), "-0.0f");
  EXPECT_EQ(c_literal(Scalar::f32, {.real = -HUGE_VAL}), "-INFINITY");
  EXPECT_EQ(c_literal(Scalar::i32, {INT32_MIN}), "INT32_MIN");
}

TEST(CConstants, AShortEscapeNeverSwallowsADigit) {
  std::vector<int64_t> bytes(300, 'a');
  std::ranges::copy(std::vector<int64_t>{1, '7', 1, 'x', '"', '?'}, bytes.begin());
  EXPECT_THAT(c_constant({.name = "m"}, "w", Array::of_integers(Scalar::u8, {300}, bytes)).definition.text(),
              testing::HasSubstr(R"("\0017\1x\42\77aaa)"));
}

}  // namespace
}  // namespace weir

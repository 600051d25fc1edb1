#include <gmock/gmock.h>

#include "harness.h"
#include "weir/ir/text.h"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kModule = R"(
  extern func fill(n: i32, bytes: u8[2])
  func main(y: u8[6]) { for i in 0..3 { call fill(i, y[2 * i]) } })";

// Gives `count` copies of its argument, and fails with the status 7 when that is `failing`.
Externals filler(size_t count, int64_t failing = -1) {
  return {{"fill", [=](const std::vector<Value>& scalars) {
             return Reply{scalars[0].integer == failing ? 7 : 0,
                          std::vector(count, static_cast<std::byte>(scalars[0].integer))};
           }}};
}

TEST(External, FillsItsBuffer) {
  std::vector<Storage> arguments{Storage(6)};
  EXPECT_EQ(interpret(parse_module(kModule), arguments, filler(2)).status, 0);
  EXPECT_THAT(arguments[0].read(0, Scalar::u8, {6}).integers(), ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST(External, EndsTheRunWithItsStatus) {
  std::vector<Storage> arguments{Storage(6)};
  const Statistics statistics = interpret(parse_module(kModule), arguments, filler(2, 1));
  EXPECT_EQ(statistics.status, 7);
  EXPECT_EQ(statistics.calls.at("fill"), 2);
}

TEST(External, MustBeSuppliedAndStayInBounds) {
  std::vector<Storage> arguments{Storage(6)};
  EXPECT_THAT(error_of([&] { interpret(parse_module(kModule), arguments); }), HasSubstr("nothing was supplied"));
  EXPECT_THAT(error_of([&] { interpret(parse_module(kModule), arguments, filler(3)); }), HasSubstr("call fill"));
}

}  // namespace
}  // namespace weir

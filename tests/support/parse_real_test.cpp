#include "weir/support/parse_real.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

namespace weir {
namespace {

template <typename Real, typename Bits>
void expect_read_back(Bits bits) {
  const auto value = std::bit_cast<Real>(bits);
  if (std::isnan(value)) return;
  const std::string text = fmt::format("{}", value);
  EXPECT_EQ(std::bit_cast<Bits>(parse_real<Real>(text).value()), bits) << text;
}

TEST(ParseReal, ReadsBackWhatIsPrinted) {
  for (const float value : {0.0F, -0.0F, 1e-45F, 3.4028235e38F, HUGE_VALF, -HUGE_VALF}) {
    expect_read_back<float>(std::bit_cast<uint32_t>(value));
  }
  std::mt19937_64 random(0);
  for (int i = 0; i < 5000; ++i) {
    expect_read_back<float>(static_cast<uint32_t>(random()));
    expect_read_back<double>(static_cast<uint64_t>(random()));
  }
}

TEST(ParseReal, TakesEverySpellingOfADecimal) {
  for (const char* text : {"25", "25.", "025.00", ".25e2", "2.5E+1", "2500e-002"}) {
    EXPECT_EQ(parse_real<double>(text), 25) << text;
  }
  EXPECT_EQ(parse_real<double>("0e99999999999999999999"), 0);
}

TEST(ParseReal, RoundsAFloatOnce) {
  // As a double this is halfway between two floats, and would then round down to 1.
  EXPECT_EQ(parse_real<float>("1.00000005960464477539062500001"), std::nextafter(1.0F, 2.0F));
}

TEST(ParseReal, RefusesOtherTextAndWhatTheTypeCannotHold) {
  for (const char* text : {"", "-", ".", "e5", "1e", "1e+", "1.2.3", "1,5", "+1", " 1", "1 ", "0x10", "1f", "3.5e38",
                           "1e-46", "1e99999999999999999999", "1e-99999999999999999999"}) {
    EXPECT_EQ(parse_real<float>(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace weir

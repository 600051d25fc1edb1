#include "weir/support/parse_real.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <type_traits>

namespace weir {
namespace {

// No text has enough digits to make up for an exponent as large as this.
constexpr int64_t kLargestExponent = int64_t{1} << 48;

bool take_one_of(std::string_view& text, std::string_view letters) {
  if (text.find_first_of(letters) != 0) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> take_exponent(std::string_view& text) {
  if (!take_one_of(text, "eE")) return 0;
  const bool negative = text.starts_with('-');
  take_one_of(text, "+-");
  const std::string_view digits = take_digits(text);
  if (digits.empty()) return std::nullopt;
  int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(10 * exponent + (digit - '0'), kLargestExponent);
  return negative ? -exponent : exponent;
}

}  // namespace

template <typename Real>
std::optional<Real> parse_real(std::string_view text) {
  const Real sign = take_one_of(text, "-") ? -1 : 1;
  if (text == "inf") return sign * std::numeric_limits<Real>::infinity();
  std::string digits(take_digits(text));
  const std::string_view fraction = take_one_of(text, ".") ? take_digits(text) : "";
  digits += fraction;
  const std::optional<int64_t> exponent = take_exponent(text);
  if (digits.empty() || !exponent || !text.empty()) return std::nullopt;

  // The C library expects the locale's decimal point, so it is given none: 1.25 goes as 125e-2.
  const std::string pointless = digits + "e" + std::to_string(*exponent - std::ssize(fraction));
  const Real value =
      std::is_same_v<Real, float> ? std::strtof(pointless.c_str(), nullptr) : std::strtod(pointless.c_str(), nullptr);
  const bool is_zero = digits.find_first_not_of('0') == std::string::npos;
  if (std::isinf(value) || (value == 0 && !is_zero)) return std::nullopt;
  return sign * value;
}

template std::optional<float> parse_real(std::string_view text);
template std::optional<double> parse_real(std::string_view text);

}  // namespace weir

#include "weir/support/parse_real.h"

#include <cmath>
#include <limits>
#include <locale>
#include <sstream>

namespace weir {

template <typename Real>
std::optional<Real> parse_real(std::string_view text) {
  constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
  if (text == "inf" || text == "-inf") return text == "inf" ? kInfinity : -kInfinity;
  if (text.starts_with('+') || text.find_first_not_of("0123456789.eE+-") != std::string_view::npos) return std::nullopt;
  std::istringstream stream{std::string(text)};
  stream.imbue(std::locale::classic());
  Real value = 0;
  // libc++ reads a subnormal number rightly, but calls that a failure.
  const bool is_read = (stream >> value) || std::fpclassify(value) == FP_SUBNORMAL;
  const bool vanished = value == 0 && text.find_first_of("123456789") < text.find_first_of("eE");
  return is_read && stream.eof() && !vanished ? std::optional(value) : std::nullopt;
}

template std::optional<float> parse_real(std::string_view text);
template std::optional<double> parse_real(std::string_view text);

}  // namespace weir

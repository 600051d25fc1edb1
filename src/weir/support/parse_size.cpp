#include "weir/support/parse_size.h"

#include <cctype>
#include <cmath>
#include <map>

#include "weir/support/error.h"
#include "weir/support/parse_real.h"

namespace weir {

std::optional<Bytes> parse_size(std::string_view text) {
  if (text.empty() || text[0] < '0' || text[0] > '9') return std::nullopt;
  const std::string_view numeral = text.substr(0, text.find_first_not_of("0123456789.eE+-"));
  const std::optional<double> number = parse_real<double>(numeral);
  std::string unit(text.substr(numeral.size()));
  if (unit.starts_with(' ')) unit.erase(0, 1);
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));

  const std::map<std::string, int> shifts{{"", 0},    {"b", 0},    {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20},
                                          {"mb", 20}, {"mib", 20}, {"g", 30}, {"gb", 30}, {"gib", 30}};
  const auto shift = shifts.find(unit);
  if (!number || shift == shifts.end()) return std::nullopt;
  const double bytes = std::ldexp(*number, shift->second);
  if (bytes >= 0x1p63) fail("the size {} overflows 64 bits", text);
  return static_cast<Bytes>(bytes);
}

}  // namespace weir

#pragma once

#include <string>
#include <string_view>

namespace weir {

// Each line that is not empty goes two spaces deeper.
inline std::string indented(std::string_view lines) {
  std::string result;
  for (const char c : lines) {
    if (c != '\n' && (result.empty() || result.back() == '\n')) result += "  ";
    result += c;
  }
  return result;
}

}  // namespace weir

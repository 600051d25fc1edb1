#include "weir/emit/c_constants.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "weir/emit/c.h"
#include "weir/emit/c_interface.h"
#include "weir/emit/c_text.h"

namespace weir {
namespace {

constexpr int64_t kLongestList = 256;
constexpr size_t kBytesPerLine = 48;

// C99 promises strings of 4095 bytes, and MSVC stops at 65535.
constexpr size_t kBytesPerString = 85 * kBytesPerLine;

std::string as_numbers(const Array& data) {
  std::string text;
  size_t line_start = 0;
  for (int64_t i = 0; i < data.size(); ++i) {
    if (i == 0 || text.size() - line_start > 100) {
      line_start = text.size();
      text += "\n ";
    }
    text += " " + c_literal(data.type(), data.at(i)) + ",";
  }
  return data.size() == 0 ? "0" : text + "\n";
}

void append_escaped(std::string& text, std::span<const std::byte> bytes) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto c = static_cast<unsigned char>(bytes[i]);
    if (c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?') {
      text += static_cast<char>(c);
      continue;
    }
    // An octal escape may be short unless a digit follows.
    const bool before_digit = i + 1 < bytes.size() && bytes[i + 1] >= std::byte{'0'} && bytes[i + 1] <= std::byte{'9'};
    text += '\\';
    for (int shift = before_digit || c >= 64 ? 6 : c >= 8 ? 3 : 0; shift >= 0; shift -= 3) {
      text += static_cast<char>('0' + (c >> shift & 7));
    }
  }
}

std::string as_strings(std::span<const std::byte> bytes) {
  std::string text;
  for (size_t begin = 0; begin < bytes.size(); begin += kBytesPerLine) {
    text += begin > 0 && begin % kBytesPerString == 0 ? " WEIR_NEXT\n\"" : "\n\"";
    append_escaped(text, bytes.subspan(begin, std::min(kBytesPerLine, bytes.size() - begin)));
    text += '"';
  }
  return text + "\n";
}

std::string storage_of(const Interface& interface, const std::string& constant) {
  for (const Region& store : interface.weight_stores) {
    if (store.constants.contains(constant)) return c_macro(interface, "WEIGHTS", store) + "_ATTRIBUTE static const";
  }
  return "WEIR_CONSTANT";
}

}  // namespace

std::string c_constants_preamble(const std::string& model_name, Bytes alignment) {
  return fmt::format(R"(/* Define this to put the weights in a section of your choice. */
#ifndef {0}_WEIGHTS_ATTRIBUTE
#define {0}_WEIGHTS_ATTRIBUTE
#endif
#define WEIR_CONSTANT {0}_WEIGHTS_ATTRIBUTE static const

/* Long constants are little-endian bytes: one string where strings may be any length, and otherwise an array of them. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "This code is for little-endian machines."
#endif
#if defined(__GNUC__) && !defined(WEIR_SHORT_STRINGS)
#define WEIR_BYTES(size) __attribute__((aligned({1}))) char bytes[(size) + 1]
#define WEIR_NEXT
#pragma GCC diagnostic ignored "-Woverlength-strings"
#else
#define WEIR_BYTES(size) char bytes[((size) + {2} - 1) / {2}][{2}]
#define WEIR_NEXT ,
#endif
)",
                     model_name, alignment, kBytesPerString);
}

std::string c_section_macros(const Interface& interface) {
  std::string text;
  for (const Region& store : interface.weight_stores) {
    const std::string macro = c_macro(interface, "WEIGHTS", store) + "_ATTRIBUTE";
    if (!store.section.empty()) {
      text += fmt::format(
          "#if !defined({0}) && defined(__GNUC__) && defined(__ELF__)\n"
          "#define {0} __attribute__((section(\"{1}\")))\n#endif\n",
          macro, store.section);
    }
    text += fmt::format("#ifndef {0}\n#define {0} {1}_WEIGHTS_ATTRIBUTE\n#endif\n", macro, interface.name);
  }
  return text;
}

CConstant c_constant(const Interface& interface, const std::string& constant, const Array& data) {
  const std::string name = c_global(interface, constant);
  const std::string storage = storage_of(interface, constant);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (data.size() <= kLongestList && std::ranges::all_of(data.reals(), is_finite)) {
    return {fmt::format("{} {} {}[{}] = {{{}}};\n", storage, c_type(data.type()), name,
                        std::max<int64_t>(data.size(), 1), as_numbers(data)),
            name};
  }
  return {fmt::format("{} union {{ WEIR_BYTES({}); {} values[{}]; }} {} = {{{{{}}}}};\n", storage, data.bytes().size(),
                      c_type(data.type()), data.size(), name, as_strings(data.bytes())),
          name + ".values"};
}

}  // namespace weir

// A file is the magic, two bytes of version, the header's length, the header and the elements. The header is a Python
// dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "weir/support/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "weir/support/error.h"
#include "weir/support/files.h"
#include "weir/support/limits.h"

namespace weir {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Bytes kDataAlignment = 64;

// In the order of Scalar. NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two opaque bytes.
constexpr std::array<std::string_view, 13> kTypeCodes{"b1", "i1", "u1", "i2", "i4", "i8", "f4",
                                                      "f8", "u2", "u4", "u8", "f2", "V2"};

struct Header {
  Scalar type;
  bool big_endian;
  bool column_major;
  Shape shape;
};

std::string_view take(std::string_view& rest, Bytes size, std::string_view part) {
  if (std::ssize(rest) < size) {
    fail("the .npy file is cut off: its {} takes {} bytes, and {} are left", part, size, rest.size());
  }
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

[[noreturn]] void damaged(std::string_view key) { fail("the .npy file's header has no valid '{}'", key); }

// The header from the key's value onwards.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) damaged(key);
  return skip(header.substr(colon + 1), " ");
}

// A byte order and a type code, as in "<f4".
std::string_view parse_description(std::string_view value) {
  if (value.starts_with('[')) fail("arrays of records are not supported");
  const size_t end = value.find_first_of("'\"", 2);
  if (end == std::string_view::npos) damaged("descr");
  return value.substr(1, end - 1);
}

Scalar parse_type(std::string_view description) {
  const auto* code = std::find(kTypeCodes.begin(), kTypeCodes.end(), description.substr(1));
  if (code != kTypeCodes.end()) return static_cast<Scalar>(code - kTypeCodes.begin());
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kTypeCodes.size(); ++i) names.push_back(numpy_name(static_cast<Scalar>(i)));
  fail("the dtype '{}' is not supported; convert the array to one of {}", description, fmt::join(names, ", "));
}

bool parse_order(std::string_view value) {
  if (!value.starts_with("True") && !value.starts_with("False")) damaged("fortran_order");
  return value.starts_with("True");
}

Shape parse_shape(std::string_view value) {
  if (!value.starts_with('(')) damaged("shape");
  Shape shape;
  for (value = skip(value.substr(1), " "); !value.starts_with(')');) {
    const auto parsed = std::from_chars(value.data(), value.data() + value.size(), shape.emplace_back());
    if (parsed.ec != std::errc()) damaged("shape");
    value = skip(value.substr(parsed.ptr - value.data()), "L, ");  // Python 2 wrote "3L".
  }
  return shape;
}

Header take_header(std::string_view& rest) {
  const int version = static_cast<uint8_t>(take(rest, 2, "version")[0]);
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported", version);
  const std::string_view length_bytes = take(rest, version == 1 ? 2 : 4, "header's length");
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());

  const std::string_view text = take(rest, length, "header");
  const std::string_view description = parse_description(value_of(text, "descr"));
  return {.type = parse_type(description),
          .big_endian = description.starts_with('>'),
          .column_major = parse_order(value_of(text, "fortran_order")),
          .shape = parse_shape(value_of(text, "shape"))};
}

int64_t row_major_index(int64_t column_major_index, const Shape& shape) {
  int64_t index = 0;
  for (const int64_t extent : shape) {
    index = index * extent + column_major_index % extent;
    column_major_index /= extent;
  }
  return index;
}

std::vector<std::byte> native_elements(std::string_view data, const Header& header) {
  const Bytes size = size_of(header.type);
  std::vector<std::byte> bytes(data.size());
  for (int64_t i = 0; i * size < std::ssize(data); ++i) {
    std::byte* element = &bytes[(header.column_major ? row_major_index(i, header.shape) : i) * size];
    std::memcpy(element, &data[i * size], size);
    if (header.big_endian) std::reverse(element, element + size);
  }
  return bytes;
}

}  // namespace

Array parse_npy(std::string_view file) {
  if (file.empty()) fail("the file is empty; expected an array as numpy.save writes it");
  if (!file.starts_with(kMagic)) fail("not a .npy file; expected an array as numpy.save writes it");
  file.remove_prefix(kMagic.size());
  const Header header = take_header(file);
  require_tensor_size(header.shape, size_of(header.type));
  const std::string_view data = take(file, checked_multiply(element_count(header.shape), size_of(header.type)), "data");
  return {header.type, header.shape, native_elements(data, header)};
}

Array read_npy(const std::filesystem::path& path) {
  const std::vector<std::byte> file = read_file(path);
  return at_place(path.string(), [&] { return parse_npy(as_text(file)); });
}

std::string to_npy(const Array& array) {
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(array.type()) == 1 ? '|' : '<', kTypeCodes[static_cast<size_t>(array.type())],
                  fmt::join(array.shape(), ", "), array.shape().size() == 1 ? "," : "");
  constexpr Bytes kPreamble = kMagic.size() + 4;
  const Bytes length = round_up(kPreamble + std::ssize(header) + 1, kDataAlignment) - kPreamble;
  header.resize(length, ' ');
  header.back() = '\n';
  const std::string version_and_length{1, 0, static_cast<char>(length & 0xFF), static_cast<char>(length >> 8)};
  return std::string(kMagic).append(version_and_length).append(header).append(as_text(array.bytes()));
}

}  // namespace weir

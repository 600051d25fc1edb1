// NumPy's .npy files, which carry arrays to and from the command line.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "weir/support/array.h"

namespace weir {

// Reads versions 1 to 3, in either byte order and either axis order. Throws Error for anything else.
Array parse_npy(std::string_view file);

// The same, with the path in front of an Error.
Array read_npy(const std::filesystem::path& path);

// The contents of a version 1 file, little-endian and row-major.
std::string to_npy(const Array& array);

}  // namespace weir

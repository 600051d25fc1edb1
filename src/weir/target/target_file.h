// A board, as a TOML file that extends a built-in target and lists its memories. docs/memories.md has the format.
#pragma once

#include <filesystem>

#include "weir/target/target.h"

namespace weir {

// The target is named after the file. Throws an Error that names the file, the line and the key.
Target read_target_file(const std::filesystem::path& path);

}  // namespace weir

// All that a command writes goes through here. It replaces or removes only files that Weir wrote, and none that it
// reads. If any other file is in the way, it throws an Error that names it, and has changed nothing.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "weir/support/array.h"
#include "weir/support/files.h"

namespace weir {

using Paths = std::vector<std::filesystem::path>;

// Whether Weir wrote a file; see authorship.h.
using IsOwn = bool (*)(const std::filesystem::path& file);

// Also removes what an earlier compile left under this `stem`, which is the name with any folder before it. Unless the
// user chose the name, the files of a model with another file name are in the way.
void write_generated(const std::filesystem::path& folder, const Files& files, const std::string& stem, bool is_named,
                     const Paths& inputs);

std::string output_file(size_t index);  // output_0.npy

// Also removes the further outputs of an earlier run. Returns a notice for each earlier file that it keeps.
std::vector<std::string> write_outputs(const std::filesystem::path& folder, const std::vector<Array>& arrays,
                                       const Paths& inputs);

// For a file that the user names. A link is followed. A device or a pipe cannot be written whole or not at all.
std::filesystem::path file_to_write(const std::filesystem::path& named, IsOwn is_own, const Paths& inputs);

// `file` comes from `file_to_write`.
void write_whole(const std::filesystem::path& file, const std::string& text);

}  // namespace weir

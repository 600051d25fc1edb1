// How Weir knows the files that it wrote: by how they start. Users keep the files of released versions, so a change to
// the start of one must leave it known here.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

// These take the path of a regular file.
bool is_generated(const std::filesystem::path& file);  // by `weir compile`, under this name
bool is_plan_page(const std::filesystem::path& file);
bool is_tuning_file(const std::filesystem::path& file);
bool is_run_output(const std::filesystem::path& file);

// The model's file name, from the comment on top of a generated source.
std::optional<std::string> model_in_banner(std::string_view source);

// A .npy file has no place for a note, and Weir's would be NumPy's byte for byte. So a tab ends its header's padding.
std::string as_run_output(std::string npy);

// Enough of a file for all of these.
std::string head_of(const std::filesystem::path& file);

}  // namespace weir

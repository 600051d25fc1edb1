// Whole files in, whole files out.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/support/contents.h"
#include "weir/support/signals.h"

namespace weir {

// By file name.
using Files = std::map<std::string, Contents>;

// Throws an Error that names the path and the cause.
std::vector<std::byte> read_file(const std::filesystem::path& path);
std::string start_of_file(const std::filesystem::path& path, size_t most);

// A clone without Git LFS has a few lines of text in place of each large file. `read_file` calls this.
void refuse_lfs_pointer(const std::string& place, std::string_view start);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Editors on Windows put one at the start of a UTF-8 file.
constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// Writes `files` into the folder and removes the files named in `stale`, all or nothing: after an Error the folder
// holds what it held before, or still does not exist.
void write_files(const std::filesystem::path& folder, const Files& files, const std::vector<std::string>& stale = {});

// A new, empty folder, which goes with its contents when this object does. Signals wait for that, so it must not
// outlive a long computation.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  SignalsDeferred deferred_;
  std::filesystem::path path_;
};

}  // namespace weir

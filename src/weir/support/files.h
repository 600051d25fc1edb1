// Whole files in, whole files out.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// Contents, by file name.
using Files = std::map<std::string, std::string>;

// Throws an Error that names the path and the cause.
std::vector<std::byte> read_file(const std::filesystem::path& path);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Writes `files` into the folder and removes the files named in `stale`, all or nothing: after an Error the folder
// holds what it held before, or still does not exist.
void write_files(const std::filesystem::path& folder, const Files& files, const std::vector<std::string>& stale = {});

// A new, empty folder, which goes with its contents when this object does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace weir

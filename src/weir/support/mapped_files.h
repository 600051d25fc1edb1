// Large files are mapped, and arrays borrow their bytes, so that weights take memory only while they are being read.
//
// A mapping shows what others write to the file. Reading past the end of one that was cut short raises SIGBUS, which
// the program must turn into an error.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "weir/support/array.h"
#include "weir/support/limits.h"

namespace weir {

// Its bytes, as a vector of u8. A small file, a pipe, or a file of more than `most` bytes goes to `read_file`, which
// has limits of its own.
Array map_file(const std::filesystem::path& path, Bytes most = kLargestFile);

// Says that nothing will read the array soon. If it lies in a mapped file, it then takes no memory.
void release_pages(const Array& array);

// An equal array that depends on no file.
Array unmapped(const Array& array);

// Notices files that change while they are in use.
class FileWatch {
 public:
  void add(const std::filesystem::path& path);

  // Throws an Error that names a file whose size or time has changed since it was added.
  void require_unchanged() const;

 private:
  using Version = std::optional<std::pair<uintmax_t, std::filesystem::file_time_type>>;

  static Version version_of(const std::filesystem::path& path);

  std::map<std::filesystem::path, Version> versions_;
};

}  // namespace weir

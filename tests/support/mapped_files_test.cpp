#include "weir/support/mapped_files.h"

#include <gmock/gmock.h>

#include <fstream>

#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

TEST(MappedFile, KeepsItsBytesWhenReleasedAndACopyOutlivesAChange) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "file";
  const std::string text(2 << 20, 'a');
  write_files(folder.path(), {{"file", text}});
  const Array file = map_file(path);
  const Array piece(Scalar::u8, {100000}, file.bytes().subspan(5, 100000), file.owner());
  const Array copy = unmapped(piece);
  release_pages(piece);
  release_pages(copy);
  EXPECT_TRUE(as_text(file.bytes()) == text);

  std::fstream(path, std::ios::in | std::ios::out) << "bbbbbbbb";
  EXPECT_EQ(piece.at(0).integer, 'b');
  EXPECT_TRUE(as_text(copy.bytes()) == text.substr(5, 100000));
}

TEST(FileWatch, NamesAFileThatChanged) {
  const TemporaryFolder folder;
  write_files(folder.path(), {{"file", "old"}});
  FileWatch watch;
  watch.add(folder.path() / "file");
  watch.add(folder.path() / "absent");
  watch.require_unchanged();
  std::ofstream(folder.path() / "file") << "longer";
  EXPECT_THAT([&] { watch.require_unchanged(); },
              testing::ThrowsMessage<Error>(testing::EndsWith("/file: it changed while Weir was reading it")));
}

}  // namespace
}  // namespace weir

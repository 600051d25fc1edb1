#include "weir/support/files.h"

#include <gmock/gmock.h>

#include "weir/support/error.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Texts = std::map<std::string, std::string>;

// Everything under the folder, hidden files included.
Texts contents_of(const fs::path& folder) {
  Texts files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    files[entry.path().lexically_relative(folder)] = entry.is_directory() ? "a folder" : as_text(read_file(entry));
  }
  return files;
}

TEST(ReadFile, GivesEveryByte) {
  const TemporaryFolder folder;
  const Texts files{{"empty", ""}, {"binary", std::string("\0\r\n\x1a\xff", 5)}, {"long", std::string(200001, 'x')}};
  write_files(folder.path(), Files(files.begin(), files.end()));
  EXPECT_EQ(contents_of(folder.path()), files);
}

TEST(ReadFile, NamesThePathAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { read_file(folder.path() / "absent"); },
              ThrowsMessage<Error>(EndsWith("/absent: cannot be read: No such file or directory")));
  EXPECT_THAT([&] { read_file(folder.path()); },
              ThrowsMessage<Error>(folder.path().string() + ": cannot be read: Is a directory"));
}

TEST(WriteFiles, CreatesMissingFolders) {
  const TemporaryFolder folder;
  write_files(folder.path() / "a" / "b" / "", {{"file", "text"}});
  EXPECT_EQ(contents_of(folder.path()), (Texts{{"a", "a folder"}, {"a/b", "a folder"}, {"a/b/file", "text"}}));
}

TEST(WriteFiles, ReplacesAndRemovesOnlyWhatItNames) {
  const TemporaryFolder folder;
  write_files(folder.path(), {{"kept", "old"}, {"replaced", "old"}, {"stale", "old"}});
  write_files(folder.path(), {{"added", "new"}, {"replaced", "new"}}, {"stale", "absent"});
  EXPECT_EQ(contents_of(folder.path()), (Texts{{"added", "new"}, {"kept", "old"}, {"replaced", "new"}}));
}

TEST(WriteFiles, RestoresEverythingWhenTheLastFileFails) {
  const TemporaryFolder folder;
  write_files(folder.path(), {{"replaced", "old"}, {"stale", "old"}});
  write_files(folder.path() / "z", {{"inner", "old"}});
  const Texts before = contents_of(folder.path());
  const Files files{{"added", "new"}, {"replaced", "new"}, {"z", "new"}};
  EXPECT_THAT([&] { write_files(folder.path(), files, {"stale"}); },
              ThrowsMessage<Error>(EndsWith("/z: cannot be written: it is a folder")));
  EXPECT_EQ(contents_of(folder.path()), before);
}

TEST(WriteFiles, TakesNamesInSubfoldersAllOrNothing) {
  const TemporaryFolder folder;
  write_files(folder.path(), {{"a/replaced", "old"}, {"a/stale", "old"}, {"z", "old"}});
  const Texts before = contents_of(folder.path());
  EXPECT_THAT(
      [&] {
        write_files(folder.path(), {{"a/replaced", "new"}, {"b/added", "new"}, {"z/added", "new"}});
      },
      ThrowsMessage<Error>(EndsWith("z is a file")));
  EXPECT_EQ(contents_of(folder.path()), before);
  write_files(folder.path(), {{"a/replaced", "new"}}, {"a/stale"});
  EXPECT_EQ(contents_of(folder.path()), (Texts{{"a", "a folder"}, {"a/replaced", "new"}, {"z", "old"}}));
}

TEST(WriteFiles, RemovesTheFoldersItCreatedWhenItFails) {
  const TemporaryFolder folder;
  const Files files{{"fine", "text"}, {std::string(5000, 'x'), "text"}};
  EXPECT_THAT([&] { write_files(folder.path() / "a" / "b", files); }, ThrowsMessage<Error>(HasSubstr("too long")));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(WriteFiles, JoinsPiecesOfEveryKind) {
  const TemporaryFolder folder;
  const Contents made([](const Contents::Sink& sink) { sink("made"); });
  const Contents all = Contents("te") + "xt " + Contents(Array::of_integers(Scalar::u8, {2}, {'a', ' '})) + made + "!";
  write_files(folder.path(), {{"file", all}});
  EXPECT_EQ(contents_of(folder.path()), (Texts{{"file", "text a made!"}}));
  EXPECT_EQ(all.start(), "text ");
}

TEST(WriteFiles, RefusesAFileAsTheFolder) {
  const TemporaryFolder folder;
  write_files(folder.path(), {{"file", "old"}});
  EXPECT_THAT([&] { write_files(folder.path() / "file" / "a", {}); }, ThrowsMessage<Error>(EndsWith("file is a file")));
}

TEST(TemporaryFolder, GoesWithItsContents) {
  const TemporaryFolder parent;
  {
    const TemporaryFolder folder(parent.path());
    write_files(folder.path() / "inner", {{"file", "text"}});
    EXPECT_FALSE(fs::is_empty(parent.path()));
  }
  EXPECT_TRUE(fs::is_empty(parent.path()));
}

}  // namespace
}  // namespace weir

#include "weir/run/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>

#include "weir/run/process_tree.h"
#include "weir/support/files.h"

extern char** environ;

namespace weir {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start(std::vector<std::string>& command, const std::filesystem::path& folder, const std::filesystem::path& log,
            char* const* environment = environ) {
  // The child would inherit the signals that Weir defers.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command[0].c_str(), &actions, &attributes, null_terminated(command).data(), environment);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("{} cannot be started: {}", command[0], std::strerror(error));
  return child;
}

// The pauses grow with the wait, so that a short program is not held up and a timed one is hardly disturbed.
int wait_for(pid_t child, std::optional<std::chrono::seconds> patience) {
  using namespace std::chrono_literals;
  const auto begin = std::chrono::steady_clock::now();
  for (int status = 0;;) {
    const pid_t ended = waitpid(child, &status, WNOHANG);
    ensure(ended >= 0, "a child process can be waited for");
    if (ended == child) return status;
    const auto waited = std::chrono::steady_clock::now() - begin;
    if (is_interrupted() || (patience && waited >= *patience)) break;
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 32, 1ms, 50ms));
  }
  end_process_tree(child);
  waitpid(child, nullptr, 0);
  if (!patience || is_interrupted()) fail("it was interrupted");
  throw Timeout(fmt::format("it has not finished after {} s", patience->count()));
}

std::string ending(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was stopped by a signal ({})", strsignal(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

std::string run_program(std::vector<std::string> command, const Confines& confines) {
  const TemporaryFolder scratch;
  const std::filesystem::path log = scratch.path() / "log";
  const int status = wait_for(start(command, confines.folder, log), confines.patience);

  std::string printed(as_text(read_file(log)));
  if (status == 0) return printed;
  if (printed.ends_with('\n')) printed.pop_back();
  const std::string program = std::filesystem::path(command[0]).filename();
  fail("{} {}{}{}", program, ending(status), printed.empty() ? "" : "\n", printed);
}

bool run_attached(std::vector<std::string> command) {
  const TemporaryFolder scratch;
  std::vector<std::string> environment{"TMPDIR=" + scratch.path().string()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("TMPDIR=")) environment.emplace_back(*entry);
  }
  const int status = wait_for(start(command, {}, {}, null_terminated(environment).data()), std::nullopt);
  if (WIFSIGNALED(status)) fail("{} {}", command[0], ending(status));
  return status == 0;
}

bool is_installed(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path == nullptr ? "" : path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

void append_words(std::vector<std::string>& command, const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream words(value == nullptr ? "" : value);
  for (std::string word; words >> word;) command.push_back(word);
}

}  // namespace weir

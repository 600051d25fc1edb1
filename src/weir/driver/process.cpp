#include "weir/driver/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "weir/support/error.h"
#include "weir/support/files.h"

extern char** environ;

namespace weir {
namespace {

// While this lives, Ctrl-C stops only the child. Weir then fails in the usual way, and so removes its temporary
// folders. The handler is empty where SIG_IGN would be inherited.
class InterruptShield {
 public:
  InterruptShield() : previous_(std::signal(SIGINT, [](int) {})) {}
  ~InterruptShield() { std::signal(SIGINT, previous_); }

 private:
  void (*previous_)(int);
};

pid_t start(std::vector<std::string>& command, const std::filesystem::path& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("{} cannot be started: {}", command[0], std::strerror(error));
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) ensure(errno == EINTR, "a child process can be waited for");
  return status;
}

std::string ending(int status) {
  if (WIFSIGNALED(status)) return fmt::format("was stopped by a signal ({})", strsignal(WTERMSIG(status)));
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

void run_program(std::vector<std::string> command) {
  const InterruptShield shield;
  const TemporaryFolder folder;
  const std::filesystem::path log = folder.path() / "log";
  const int status = wait_for(start(command, log));
  if (status == 0) return;

  std::string printed(as_text(read_file(log)));
  if (printed.ends_with('\n')) printed.pop_back();
  const std::string program = std::filesystem::path(command[0]).filename();
  fail("{} {}{}{}", program, ending(status), printed.empty() ? "" : "\n", printed);
}

}  // namespace weir

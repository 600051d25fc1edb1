#include "weir/driver/threading.h"

#include "weir/emit/c_tasks.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// Between two threads that spin, a fork and its join are a few cache misses. A caller's pool has a queue as well.
constexpr double kTeamForkCycles = 1500;
constexpr double kPoolForkCycles = 5000;

// To create a thread and wait for it to start, and later to end; what each further one adds; and the first wait alone.
constexpr double kFirstThreadCycles = 200'000;
constexpr double kNextThreadCycles = 40'000;
constexpr double kLateCycles = 130'000;

}  // namespace

void check_threads(const Options& options) {
  if (options.threads > 1 && !options.pool && options.target.microcontroller) {
    fail(
        "the target {} has no operating system to start threads; on a chip with several cores, add --pool and run "
        "the tasks yourself",
        options.target.name);
  }
}

Threading threading_for(const Options& options) {
  const double start = kFirstThreadCycles + kNextThreadCycles * static_cast<double>(options.threads - 2);
  return {.threads = options.threads,
          .fork_cycles = options.pool ? kPoolForkCycles : kTeamForkCycles,
          .start_cycles = options.pool ? 0 : start,
          .late_cycles = options.pool ? 0 : kLateCycles,
          .regroups = options.cascade,
          .by_turns = options.hook};
}

void describe_threads(const Module& module, const Options& options, Interface& interface) {
  interface.pool = options.pool;
  interface.tasks = options.threads > 1 ? most_tasks(module) : 1;
  interface.starts_threads = interface.tasks > 1 && !options.target.microcontroller;
  if (options.threads > 1 && interface.tasks == 1) {
    options.import.notice(fmt::format("no plan {}would gain from more threads, so the model runs on one",
                                      options.ram || options.least_ram ? "within --ram " : ""));
  }
}

}  // namespace weir

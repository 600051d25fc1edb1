// Ends a program together with those that it started, such as cc1 under cc.
//
// They are found by their parents, in Linux's /proc. A process group of their own would find them too, but would cut
// them off from the terminal, and from a SIGKILL to Weir's group.
#pragma once

#include <sys/types.h>

namespace weir {

// Each gets SIGTERM and a second in which to remove its files, and then SIGKILL. The child remains to be waited for.
void end_process_tree(pid_t child);

}  // namespace weir

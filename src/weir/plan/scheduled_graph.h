// The first half of following a schedule: the order of its leaves, and its loops over columns and channels.
#pragma once

#include "weir/schedule/schedule.h"
#include "weir/support/error.h"

namespace weir {

// The graph with its parts in the schedule's order. On a CPU they also have their loops. Throws Error unless each part
// is there once, after those that it reads.
Graph scheduled_graph(Graph graph, const std::vector<ScheduleNode>& nodes, bool with_stripes, Io io);

template <typename... Args>
[[noreturn]] void reject(const ScheduleNode& node, fmt::format_string<Args...> format, Args&&... args) {
  fail("{}: {}", node.place, fmt::format(format, std::forward<Args>(args)...));
}

// Throws Error unless the loop has just one.
const Axis& only_axis(const ScheduleNode& loop);

}  // namespace weir

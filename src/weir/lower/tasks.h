// Work for several threads is a `for parallel task` in the entry. Here are the ways for a task to find its share.
#pragma once

#include "weir/backend/cpu/nest.h"
#include "weir/passes/library.h"
#include "weir/schedule/cascade.h"

namespace weir {

inline const std::string kTask = "task";

inline Stmt in_tasks(int64_t tasks, Block body) { return For{kTask, 0, tasks, std::move(body), Loop::parallel}; }

// Neighbouring loops over the named variable count as one, and a task runs its share.
Block one_share(Block block, const std::string& name, int64_t tasks);

// The kernel for one task, whose number is its last parameter.
Function for_one_task(Function kernel, const Nest& nest, Split split, int64_t tasks);

// Where a task's band begins and ends, from a table. Each end is one past the last.
class BandTable {
 public:
  BandTable(const Cascade& cascade, Library& library);

  Expr first_tick() const { return entry(0); }
  Expr end_tick() const { return entry(1); }
  Expr first_step(size_t slot) const { return entry(2 * slot + 2); }
  Expr end_step(size_t slot) const { return entry(2 * slot + 3); }

 private:
  Expr entry(size_t column) const;

  int64_t columns_;
  std::string name_;
};

}  // namespace weir

// What a cascade costs once tasks share it. Each function takes its price and usage on one thread.
#pragma once

#include "weir/plan/candidates.h"
#include "weir/plan/splits.h"

namespace weir {

struct Threading {
  int64_t threads = 1;
  double fork_cycles = 0;   // to hand out tasks, and to see them done
  double start_cycles = 0;  // once in each run that has any tasks
  double late_cycles = 0;   // Of those, how long after the run's start the other threads begin.
  bool regroups = true;     // Whether bands may join what the plan runs apart, and cut whole stages into rows.
  bool by_turns = false;    // The caller's thread must get control back after every stripe, so there are no bands.
};

// The run around a subgraph has paid for starting the threads.
Threading for_subgraphs(Threading threading);

// Whether the slot must stay on the caller's thread: it calls the reader, or may call the hook from its subgraphs.
bool stays_with_caller(const Graph& graph, const Slot& slot, Io io, const Threading& threading);

// Each task has scratch of its own, and in bands its own rings.
PricedCascade with_tasks(PricedCascade way, int64_t tasks);

// What a price has beyond its kernels' cycles, mostly traffic, is divided as those are.
double cycles_of_slot(const PricedCascade& way, size_t slot);

// The cycles that dividing a slot saves, if its tasks start and meet so many times.
double gain_of(const Division& division, const PricedCascade& way, size_t slot, int64_t forks,
               const Threading& threading);

// Of the parts from `begin` on. Nothing if they cannot run in bands.
std::optional<PricedCascade> banded(const SearchSpace& space, const Threading& threading, PricedCascade way,
                                    size_t begin, int64_t tasks);

}  // namespace weir

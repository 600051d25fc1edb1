// A graph as launches. The search prices each run of neighbouring parts that has one result, at its best tile, and
// dynamic programming gives the Pareto front of workspace against cycles. The workspace holds only what passes from one
// launch to another.
#pragma once

#include <deque>
#include <memory>

#include "weir/backend/gpu/tiles.h"

namespace weir::gpu {

struct LaunchPlan;

// A launch, or a scan, branch or call with the plans of its subgraphs.
struct PlanStep {
  const Part* last = nullptr;
  std::optional<TiledLaunch> launch;
  std::vector<LaunchPlan> subgraphs;
  Bytes scratch = 0;
  double cycles = 0;
};

// Steps point into these.
struct AnalyzedGraph {
  Graph graph;
  std::deque<PartAnalysis> analyses;
};

struct LaunchPlan {
  std::shared_ptr<const AnalyzedGraph> source;
  std::vector<std::shared_ptr<const PlanStep>> steps;
  std::map<TensorId, Bytes> offsets;   // in the workspace; a state's next value is there too
  std::vector<Bytes> scratch_offsets;  // by step
  Bytes workspace = 0;
  double cycles = 0;
};

// Where a subgraph's outputs wait, from the start of its step's scratch, and then where its own workspace starts. A
// scan holds each carried value twice, and a branch the results of its second side.
std::vector<Bytes> scratch_layout(const Routine& routine, const Graph& subgraph, const Gpu& gpu);

// The front of all the graphs, which give the same results: each plan is larger and faster than the one before.
// Without `cascades`, each part is a launch.
std::vector<LaunchPlan> plans_for(std::vector<Graph> graphs, const Gpu& gpu, bool cascades);

// Throws Error if its workspace passes 2 GiB. Only the smallest of a front can, if there is no other.
void require_indexable(const LaunchPlan& plan);

// The same plan, but that one step, which is a launch, takes one of its runners-up.
LaunchPlan retiled(LaunchPlan plan, size_t step, const Tiling& tiling, const Gpu& gpu);

int64_t recomputed_macs(const LaunchPlan& plan);

}  // namespace weir::gpu

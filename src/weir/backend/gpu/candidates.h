// The launches that are worth trying: runs of neighbouring parts that have one result, each at its best tile.
#pragma once

#include <memory>

#include "weir/backend/gpu/tiles.h"

namespace weir::gpu {

// By the position of their parts. A routine has none.
using Analyses = std::vector<std::optional<PartAnalysis>>;

// The parts from `begin` up to `end` as one launch.
struct Fusion : TiledLaunch {
  size_t begin = 0;
  size_t end = 0;
  std::shared_ptr<const Analyses> analyses;  // Its pieces point into these.
};

// Throws Error for a part that no launch can hold.
std::shared_ptr<const Analyses> analyses_of(const Graph& graph, const Gpu& gpu);

class Candidates {
 public:
  Candidates(const Graph& graph, const Gpu& gpu)
      : graph_(graph), gpu_(gpu), pricer_(graph, gpu), analyses_(analyses_of(graph, gpu)), alone_(graph.parts.size()) {}

  // The last part on its own, and then longer launches, which begin no sooner than `earliest`. Ask for each end in
  // turn.
  std::vector<Fusion> ending_at(size_t end, size_t earliest);

 private:
  const Graph& graph_;
  const Gpu& gpu_;
  Pricer pricer_;
  std::shared_ptr<const Analyses> analyses_;
  std::vector<double> alone_;  // the cycles of each part as a launch of its own
};

std::vector<const PartAnalysis*> parts_of(const Fusion& fusion);

// The same parts, tiled in another way.
Fusion retiled(const Graph& graph, Fusion fusion, const Tiling& tiling, const Gpu& gpu);

}  // namespace weir::gpu

// The tiling for a cascade, by local search: from a start, it makes one axis or the sweep's chunk longer or shorter, or
// trades one for another, for as long as the price falls. A tile that does not fit costs more than any that does, and
// less the nearer it is.
#pragma once

#include "weir/backend/gpu/price.h"

namespace weir::gpu {

struct TiledLaunch {
  Launch launch;
  LaunchPrice price;
  std::vector<Tiling> runners_up;  // The next few that fit, the cheapest first.
};

// How far a search looks. If it finds nothing that fits, it looks further.
enum class Scope { start, near_start, everywhere };

// `start` is the best tiling of the same cascade without its first part, if there is one. The result may not fit.
TiledLaunch best_tile(const Graph& graph, std::span<const PartAnalysis* const> cascade,
                      const std::optional<Tiling>& start, Scope scope, Pricer& pricer, const Gpu& gpu);

// Throws an Error that says why, unless the search could have reached this tiling, and it fits.
TiledLaunch tiled_as(const Graph& graph, std::span<const PartAnalysis* const> cascade, const Tiling& tiling,
                     const Gpu& gpu);

}  // namespace weir::gpu

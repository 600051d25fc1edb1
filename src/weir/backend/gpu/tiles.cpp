#include "weir/backend/gpu/tiles.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "weir/support/error.h"

namespace weir::gpu {
namespace {

// Powers of two, three times those, which suit a threefold upsampling, and the halvings of the extent that are exact.
Shape sizes_for(int64_t extent) {
  std::set<int64_t> sizes{extent};
  for (int64_t size = 1; size < extent; size *= 2)
    sizes.insert({size, extent % 3 == 0 ? std::min(3 * size, extent) : size});
  for (int64_t size = extent; size % 2 == 0;) sizes.insert(size /= 2);
  return {sizes.begin(), sizes.end()};
}

// Whole instructions deep, and less than the whole depth, which comes last and stands for no sweep. Those that leave a
// short last chunk are there only if they are powers of two.
Shape chunks_for(const PartAnalysis& swept, const GpuTilingLimits& limits) {
  const int64_t depth = depth_of(swept).extent;
  const int64_t multiple = swept.product ? swept.product->dot.depth : limits.chunk_multiple;
  Shape chunks;
  for (int64_t chunk = multiple; chunk < depth && chunk <= limits.longest_chunk; chunk += multiple) {
    if (depth % chunk == 0 || std::has_single_bit(static_cast<uint64_t>(chunk))) chunks.push_back(chunk);
  }
  chunks.push_back(depth);
  return chunks;
}

// Only copies that run ahead of a sweep have use for more than one.
int64_t most_stages(const Launch& launch, const Gpu& gpu) {
  const auto streams = [](const Piece& it) { return it.analysis == nullptr && it.phase == Phase::during; };
  return gpu.async_copies && std::ranges::any_of(launch.pieces, streams) ? std::min(gpu.tilings.stages, launch.steps)
                                                                         : 1;
}

bool can_copy_weights(const Tiling& tiling, const Gpu& gpu) { return tiling.chunk > 0 && !gpu.dots.empty(); }

// A point of the search is a tile and then a chunk.
class TileSearch {
 public:
  TileSearch(const Graph& graph, std::span<const PartAnalysis* const> cascade, Pricer& pricer, const Gpu& gpu)
      : graph_(graph), cascade_(cascade), pricer_(pricer), gpu_(gpu) {
    for (const int64_t extent : cascade.back()->shape) sizes_.push_back(sizes_for(extent));
    const PartAnalysis* swept = swept_in(cascade, gpu);
    sizes_.push_back(swept != nullptr ? chunks_for(*swept, gpu.tilings) : Shape{1});
  }

  // From the innermost axis on, with at most `longest` along each.
  Shape filled(int64_t longest, int64_t elements) const {
    Shape tile(sizes_.size() - 1, 1);
    for (size_t axis = tile.size(); axis-- > 0;)
      tile[axis] = at_most(axis, std::min(longest, elements / element_count(tile)));
    return tile;
  }

  // With a chunk of 0, or one that is too long, there is no sweep.
  void start_at(const std::vector<Shape>& tiles, int64_t chunk) {
    walker_.reset();
    for (Shape point : tiles) {
      point.push_back(chunk == 0 ? sizes_.back().back() : at_most(point.size(), chunk));
      consider(point);
    }
  }

  // From the best of the last starts.
  void descend() {
    for (Shape from; walker_ && from != walker_->second;) {
      from = walker_->second;
      consider_neighbours(from);
    }
  }

  bool has_fit() const { return !fitting_.empty(); }
  bool can_sweep() const { return sizes_.back().size() > 1; }

  TiledLaunch finish() && {
    TiledLaunch& best = best_.value();
    for (const auto& [cycles, tiling] : fitting_) {
      if (tiling != best.launch.tiling && best.runners_up.size() < gpu_.tilings.runners_up)
        best.runners_up.push_back(tiling);
    }
    return std::move(best);
  }

 private:
  using Rank = std::pair<double, double>;  // excess, cycles

  int64_t at_most(size_t axis, int64_t size) const {
    return *std::prev(std::ranges::upper_bound(sizes_[axis], std::max(size, sizes_[axis].front())));
  }

  int64_t after(size_t axis, int64_t size) const {
    const auto next = std::ranges::upper_bound(sizes_[axis], size);
    return next == sizes_[axis].end() ? size : *next;
  }

  // Fewer copies are tried only if more do not fit.
  void consider(const Shape& point) {
    Tiling tiling{{point.begin(), point.end() - 1}, point.back() == sizes_.back().back() ? 0 : point.back()};
    if (element_count(tiling.tile) > gpu_.tilings.largest_tile || !seen_.insert(point).second) return;
    for (const Copies copies : {Copies::inputs_and_weights, Copies::inputs, Copies::none}) {
      if (copies == Copies::inputs_and_weights && !can_copy_weights(tiling, gpu_)) continue;
      tiling.copies = copies;
      Launch launch = launch_for(graph_, cascade_, tiling, gpu_);
      const bool copied = launch.pieces.front().analysis == nullptr;
      const int64_t most = most_stages(launch, gpu_);
      bool fits = false;
      for (int64_t stages = std::min<int64_t>(2, most); stages <= most; ++stages) {
        launch.tiling.stages = stages;
        fits = offer(point, launch) || fits;
      }
      if (fits || !copied) return;
    }
  }

  // Returns whether it fits.
  bool offer(const Shape& point, const Launch& launch) {
    const LaunchPrice price = pricer_.price(launch);
    if (price.excess == 0) fitting_.emplace(price.cycles, launch.tiling);
    const Rank rank(price.excess, price.cycles);
    if (!walker_ || rank < walker_->first) walker_ = {rank, point};
    if (!best_ || rank < Rank(best_->price.excess, best_->price.cycles)) best_ = {launch, price};
    return price.excess == 0;
  }

  void consider_neighbours(const Shape& from) {
    for (size_t axis = 0; axis < from.size(); ++axis) {
      if (sizes_[axis].size() == 1) continue;
      Shape point = from;
      for (const int64_t size : {at_most(axis, from[axis] - 1), at_most(axis, from[axis] / 2), after(axis, from[axis]),
                                 sizes_[axis].back(), at_most(axis, 2 * from[axis])}) {
        point[axis] = size;
        consider(point);
      }
      for (size_t other = 0; other < from.size(); ++other) {
        if (other == axis) continue;
        Shape traded = point;
        traded[other] = at_most(other, from[other] / 2);
        consider(traded);
      }
    }
  }

  const Graph& graph_;
  std::span<const PartAnalysis* const> cascade_;
  Pricer& pricer_;
  const Gpu& gpu_;
  std::vector<Shape> sizes_;
  std::set<Shape> seen_;
  std::multimap<double, Tiling> fitting_;  // by cycles
  std::optional<TiledLaunch> best_;
  std::optional<std::pair<Rank, Shape>> walker_;  // the best point of this descent
};

}  // namespace

TiledLaunch best_tile(const Graph& graph, std::span<const PartAnalysis* const> cascade,
                      const std::optional<Tiling>& start, Scope scope, Pricer& pricer, const Gpu& gpu) {
  TileSearch search(graph, cascade, pricer, gpu);
  if (start && scope != Scope::everywhere) search.start_at({start->tile}, start->chunk);
  if (start && (scope == Scope::near_start || !search.has_fit())) search.descend();
  if (search.has_fit()) return std::move(search).finish();
  const GpuTilingLimits& limits = gpu.tilings;
  std::vector<Shape> tiles;
  if (start) tiles.push_back(start->tile);
  for (const int64_t longest : {limits.starting_tile, limits.starting_side, int64_t{1}})
    tiles.push_back(search.filled(longest, limits.starting_tile));
  if (std::ranges::any_of(cascade, [](const PartAnalysis* it) { return it->product.has_value(); })) {
    for (const int64_t longest : {limits.starting_matrix, limits.starting_side})
      tiles.push_back(search.filled(longest, limits.starting_matrix * limits.starting_matrix / 2));
  }
  // A sweep makes room for larger tiles, and often pays only with them, so it has a descent of its own.
  if (search.can_sweep()) {
    search.start_at(tiles, start && start->chunk > 0 ? start->chunk : limits.starting_chunk);
    search.descend();
  }
  search.start_at(tiles, 0);
  search.descend();
  return std::move(search).finish();
}

TiledLaunch tiled_as(const Graph& graph, std::span<const PartAnalysis* const> cascade, const Tiling& tiling,
                     const Gpu& gpu) {
  const auto require_among = [](int64_t size, const Shape& sizes, const std::string& what) {
    if (std::ranges::count(sizes, size) == 0) fail("{} may be {}, and not {}", what, fmt::join(sizes, ", "), size);
  };
  for (size_t axis = 0; axis < tiling.tile.size(); ++axis)
    require_among(tiling.tile[axis], sizes_for(cascade.back()->shape[axis]), fmt::format("the tile along i{}", axis));
  if (element_count(tiling.tile) > gpu.tilings.largest_tile)
    fail("a tile has at most {} elements", gpu.tilings.largest_tile);
  if (tiling.chunk > 0) {
    const PartAnalysis* swept = swept_in(cascade, gpu);
    Shape chunks = swept != nullptr ? chunks_for(*swept, gpu.tilings) : Shape{0};
    chunks.pop_back();
    if (chunks.empty()) fail("it has no sum that is long enough for a reducing loop");
    require_among(tiling.chunk, chunks, "the chunk of its reducing loop");
  }
  if (tiling.copies == Copies::inputs_and_weights && !can_copy_weights(tiling, gpu))
    fail("weights are copied only in a reducing loop, for tensor cores");
  const Launch launch = launch_for(graph, cascade, tiling, gpu);
  if (tiling.stages > most_stages(launch, gpu))
    fail("its reducing loop has use for at most {} stages", most_stages(launch, gpu));
  const LaunchPrice price = Pricer(graph, gpu).price(launch);
  if (price.excess > 0 && (cascade.size() > 1 || tiling.copies != Copies::none))
    fail("its tiles overfill a workgroup's memory or registers by {:.0f}%", std::ceil(100 * price.excess));
  return {launch, price};
}

}  // namespace weir::gpu

#include "weir/lower/audit_tiles.h"

#include <fmt/format.h>

#include "weir/graph/propagator.h"

namespace weir {
namespace {

[[noreturn]] void fail_tiles(TensorId tensor, std::string_view fault) {
  throw std::logic_error(fmt::format("internal error: the plan is wrong: t{} {}", tensor, fault));
}

// The part of the box that lies inside its tensor, in one workgroup and one step of the sweep.
Box box_at(const Graph& graph, const gpu::Piece& piece, const Ranges& point) {
  Box box;
  for (const Span& span : piece.box) {
    const int64_t first = bounds(to_expr(span.origin), point).min;
    box.push_back(intersect({first, first + span.extent - 1}, {0, graph.tensors[piece.tensor].shape[box.size()] - 1}));
  }
  return box;
}

bool is_empty(const Box& box) { return std::ranges::any_of(box, &Interval::empty); }

void audit_reads(const Graph& graph, const gpu::Launch& launch, const gpu::Piece& piece, const Ranges& point) {
  const gpu::PartAnalysis& analysis = *piece.analysis;
  const Box own = box_at(graph, piece, point);
  if (is_empty(own)) return;
  Ranges ranges = analysis.ranges;
  const std::vector<Axis> axes = axes_for("i", analysis.shape);
  for (size_t axis = 0; axis < axes.size(); ++axis) ranges[axes[axis].name] = own[axis];
  if (piece.accumulates) {
    const int64_t first = point.at(gpu::kSweepStep).min * launch.tiling.chunk;
    Interval& depth = ranges.at(depth_of(analysis).name);
    depth = intersect(depth, {first, first + launch.tiling.chunk - 1});
  }
  for (const gpu::Read& read : analysis.reads) {
    const gpu::Piece* source = source_of(launch, read);
    const Box needed = propagate(graph, read.load, ranges);
    if (source == nullptr || is_empty(needed)) continue;
    if (!std::ranges::equal(box_at(graph, *source, point), needed, &Interval::contains))
      fail_tiles(read.tensor, "is not there when it is read, in a workgroup's tile");
  }
}

}  // namespace

void audit_tiles(const Graph& graph, const gpu::Launch& launch) {
  std::vector<Axis> loops = launch.grid;
  loops.push_back({gpu::kSweepStep, std::max<int64_t>(launch.steps, 1)});
  const auto point_at = [&](int64_t step) {
    Ranges point;
    for (const Axis& loop : loops)
      point[loop.name] = {std::min(step, loop.extent - 1), std::min(step, loop.extent - 1)};
    return point;
  };
  const gpu::Piece& output = launch.pieces.back();
  const Box corner = box_at(graph, output, point_at(INT64_MAX));
  const auto reaches_end = [](Interval tile, int64_t extent) { return !tile.empty() && tile.max == extent - 1; };
  if (!std::ranges::equal(corner, graph.tensors[output.tensor].shape, reaches_end))
    fail_tiles(output.tensor, "is not covered by its tiles");

  for (const gpu::Piece& piece : launch.pieces) {
    if (piece.accumulates && launch.steps * launch.tiling.chunk < depth_of(*piece.analysis).extent)
      fail_tiles(piece.tensor, "misses the last terms of its sum");
    for (const int64_t step : {int64_t{0}, int64_t{1}, INT64_MAX}) {
      if (piece.analysis != nullptr) audit_reads(graph, launch, piece, point_at(step));
    }
  }
}

}  // namespace weir

#include "weir/backend/cpu/depth_blocks.h"

#include <algorithm>

#include "weir/backend/cpu/kernel.h"
#include "weir/graph/sums.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

const std::string kDepthBlock = "depths";

// Shorter blocks spend their time on the sums, and longer ones wait for memory in their first pass.
constexpr int64_t kDepthOfBlock = 32;

// As far as an end may go, by the sizes alone.
Expr farthest_end(const Expr& end, const Ranges& ranges) {
  if (!end.reads_data()) return end;
  if (end.op() != Op::min) return bounds(end, ranges).max;
  return min(farthest_end(end.arg(0), ranges), farthest_end(end.arg(1), ranges));
}

// Whether a run may have a long sum for a single tile of pixels.
bool may_have_few_pixels(const Nest& nest, const Tile& tile, const Axis& depth) {
  if (!nest.is_open(nest.pixel)) return nest.pixel.extent <= tile.pixels;
  return std::ranges::any_of(sizes_in(nest.end_of(depth)),
                             [&](const Expr& size) { return !uses(nest.end_of(nest.pixel), size.name()); });
}

bool passes_over_rows(const Nest& nest, const Tile& tile, const Expr& partner, const Axis& depth) {
  const std::optional<PaddedRead> read = as_padded_read(partner);
  return tile.schedule == TileOrder::outer_product && tile.lanes > 1 && nest.lane.extent > tile.lanes * tile.vectors &&
         read && stride_in(read->load.args().back(), depth.name).value_or(0) >= nest.lane.extent;
}

}  // namespace

std::optional<Nest> in_depth_blocks(const Nest& nest, const Tile& tile) {
  if (!nest.reduction || nest.reduction->axes.size() != 1 || nest.calls > 0 || shortcut_in(nest.value))
    return std::nullopt;
  Reduction reduction = *nest.reduction;
  const Axis depth = reduction.axes[0];
  const std::optional<Expr> partner = factors_of(nest, reduction.term).partner;
  if (!partner || reduction.term.type() != Scalar::f32 || nest.output.type != Scalar::f32) return std::nullopt;
  if (!nest.is_open(depth) || depth.extent <= 2 * kDepthOfBlock || !may_have_few_pixels(nest, tile, depth) ||
      !passes_over_rows(nest, tile, *partner, depth))
    return std::nullopt;

  // With more blocks than this, the sums would need a second part to stay accurate.
  const int64_t steps = std::max(kDepthOfBlock, ceil_div(depth.extent, kLongestPlainSum));
  const Axis blocks{kDepthBlock, ceil_div(depth.extent, steps)};
  const Expr end = nest.end_of(depth);
  const Ranges ranges = ranges_of(nest);
  const Expr count = simplify(clamp((farthest_end(end, ranges) + steps - 1) / steps, 1, blocks.extent), ranges);
  const Expr first = variable(blocks.name) * steps;

  Nest blocked = nest;
  const auto shares = [&](const Axis& axis) { return !uses(*partner, axis.name) && !uses(count, axis.name); };
  blocked.outer.insert(std::find_if_not(blocked.outer.rbegin(), blocked.outer.rend(), shares).base(), blocks);
  blocked.live[blocks.name] = count;
  blocked.live[depth.name] = clamp(end - first, 0, steps);
  blocked.calls = blocks.extent;
  blocked.call = variable(blocks.name);
  blocked.last_call = count - 1;
  reduction.axes[0].extent = steps;
  reduction.term = simplify(substitute(reduction.term, {{depth.name, first + variable(depth.name)}}));
  blocked.reduction = std::move(reduction);
  return blocked;
}

void keep_sums_in_output(const Nest& nest, Block& body) {
  const auto from_output = [&](const Expr& e) {
    return e.op() == Op::load && e.name() == kSums ? load(e.type(), nest.output.name, e.args()) : e;
  };
  walk(body, [&](Stmt& stmt) {
    if (auto* store = std::get_if<Store>(&stmt); store != nullptr && store->buffer == kSums)
      store->buffer = nest.output.name;
    for_each_expr(stmt, [&](Expr& e) { e = transform(e, from_output); });
  });
}

}  // namespace weir

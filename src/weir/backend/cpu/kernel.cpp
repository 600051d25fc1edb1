#include "weir/backend/cpu/kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "weir/backend/cpu/shortcut.h"
#include "weir/graph/sums.h"
#include "weir/interpreter/tabulate.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// Each stretch between two changes of a guard, as at a concatenation's seams, is a loop of its own.
Block lower_map(const Nest& nest, const Tile& tile) {
  const auto loops = [&](const Axis& axis, Loop kind, Ranges ranges, const auto& body) {
    Block block;
    for (const Segment& segment : segments_of(axis, 1, nest.value, {})) {
      ranges[axis.name] = {segment.begin, segment.end() - 1};
      const bool few = kind == Loop::serial && axis == nest.lane && segment.count <= 4;
      block.emplace_back(For{axis.name, segment.begin, segment.end(), body(ranges), few ? Loop::unrolled : kind});
    }
    return block;
  };
  return loops(nest.pixel, Loop::serial, ranges_of(nest), [&](const Ranges& pixels) {
    return loops(nest.lane, tile.lanes > 1 ? Loop::vector : Loop::serial, pixels, [&](const Ranges& ranges) {
      return Block{Store{nest.output.name, {nest.position}, simplify(nest.value, ranges)}};
    });
  });
}

Block lower_reduction(const Nest& nest, const Reduction& reduction, const Tile& tile, std::vector<Constant>& packed) {
  const std::vector<Segment> pixel_segments = segments_of(nest.pixel, tile.pixels, reduction.term, reduction.axes);
  const std::vector<Segment> channel_segments =
      segments_of(nest.lane, int64_t{tile.vectors} * tile.channels_per_vector(), reduction.term, reduction.axes);
  std::map<int64_t, Columns> columns;
  for (const Segment& segment : channel_segments) {
    const Columns& added = columns[segment.begin] = columns_of(nest, reduction, tile, segment);
    if (added.weights) packed.push_back(added.weights->constant());
  }

  Ranges ranges = ranges_of(nest);
  const auto over_pixels = [&](const auto& body) { return loops_over(pixel_segments, kPixelTiles, ranges, body); };
  const auto over_channels = [&](const auto& body) {
    return loops_over(channel_segments, kChannelTiles, ranges, body);
  };
  const std::optional<Expr> shortcut = nest.calls > 0 ? std::nullopt : shortcut_in(nest.value);
  const auto grid = [&](const Tiles& pixels, const Tiles& channels) {
    const GridPosition at{pixels, channels, ranges};
    Block whole = lower_grid(nest, reduction, tile, columns.at(channels.segment.begin), at);
    return shortcut ? lower_shortcut(nest, *shortcut, tile.finish_lanes, at, std::move(whole)) : whole;
  };
  if (tile.channels_outside) {
    return over_channels([&](const Tiles& c) { return over_pixels([&](const Tiles& p) { return grid(p, c); }); });
  }
  return over_pixels([&](const Tiles& pixels) {
    Block block;
    if (tile.staging && tile.dot) {
      block = StagingCopy(*tile.staging, pixels, *tile.dot).copy(ranges);
    }
    append(block, over_channels([&](const Tiles& channels) { return grid(pixels, channels); }));
    return block;
  });
}

// A dot that offsets its data gains offset * sum(w) in each total. That is taken off, together with the bias if it can
// be.
Nest without_data_offset(Nest nest, const Tile& tile) {
  if (!nest.reduction || !tile.dot || !tile.dot->signed_weights) return nest;
  const Factors factors = factors_of(nest, nest.reduction->term);
  const int offset = data_offset(*tile.dot, factors.data.arg(0).type().scalar);
  if (offset == 0 || !factors.weight) return nest;

  const Expr sum = total(nest.reduction->term.type());
  const std::optional<Expr> bias = nest.calls > 0 ? std::nullopt : bias_of(nest);
  const Expr seen = bias && !uses(*bias, nest.pixel.name) ? sum + *bias : sum;
  const Reduction weights{.axes = nest.reduction->axes, .term = *factors.weight};
  std::vector<Axis> axes = nest.outer;
  axes.insert(axes.end(), {nest.stripe, {kStep, nest.steps}, nest.lane});
  std::erase_if(axes, [&](const Axis& axis) { return !uses(seen + weights.term, axis.name); });
  const Array table = tabulate(
      axes, replace(seen, sum, sum * -offset),
      [&](const std::string& name) -> const Array& { return nest.constants.at(name); }, weights);
  nest.constants.emplace("bias", table.reshaped({table.size()}));
  Expr& corrected = nest.calls > 0 ? nest.added : nest.value;
  corrected =
      replace(corrected, seen, sum + load(sum.type(), "bias", {simplify(flatten(index_of(axes), shape_of(axes)))}));
  return nest;
}

std::string summary_of(const Nest& nest, const Tile& tile) {
  Shape outputs = shape_of(nest.outer);
  outputs.insert(outputs.end(), {nest.pixel.extent, nest.lane.extent});
  std::string text = fmt::format("{} outputs", fmt::join(outputs, "x"));
  if (!nest.reduction) return text;
  const std::string_view schedule = tile.schedule == TileOrder::outer_product ? "as an outer product"
                                    : tile.schedule == TileOrder::depthwise   ? "depthwise"
                                                                              : "along lanes";
  const Shape terms = shape_of(nest.reduction->axes);
  if (shortcut_in(nest.value)) text += " by a shortcut, or where that is not finite";
  return fmt::format("{} of {} terms each, {}, in tiles of {}x{}", text,
                     fmt::join(terms.empty() ? Shape{1} : terms, "x"), schedule, tile.pixels,
                     std::min<int64_t>(tile.vectors * tile.channels_per_vector(), nest.lane.extent));
}

}  // namespace

Kernel lower_kernel(const Nest& planned, const Tile& tile) {
  const Nest nest = without_data_offset(planned, tile);
  Kernel kernel;
  Function& function = kernel.function;
  function.body = loops_over(nest.outer, nest.reduction ? lower_reduction(nest, *nest.reduction, tile, kernel.constants)
                                                        : lower_map(nest, tile));

  function.body.insert(function.body.begin(), Comment{summary_of(nest, tile)});

  const std::set<std::string> used = names_used_in(function.body);
  std::erase_if(kernel.constants, [&](const Constant& constant) { return !used.contains(constant.name); });
  kernel.packed = kernel.constants.size();
  for (const auto& [name, data] : nest.constants) {
    if (used.contains(name)) kernel.constants.push_back({name, data});
  }
  kernel.takes_step = used.contains(kStep);
  kernel.takes_stripe = used.contains(kStripe);

  function.parameters.assign(nest.sources.begin(), nest.sources.end());
  function.parameters.emplace_back(nest.output);
  if (nest.calls > 0 && nest.reduction) {
    const Expr count = simplify(nest.output.shape[0] * (carries_between_calls(nest) ? 2 : 1));
    function.parameters.emplace_back(Buffer{kSums, nest.reduction->term.type(), {count}});
  }
  if (tile.scratch > 0 && tile.dot) {
    function.parameters.emplace_back(Buffer{kStaged, tile.dot->operand, {tile.scratch / size_of(tile.dot->operand)}});
  }
  for (const Constant& constant : kernel.constants) function.parameters.emplace_back(buffer_of(constant));
  if (kernel.takes_step) function.parameters.emplace_back(ScalarParameter{kStep});
  if (kernel.takes_stripe) function.parameters.emplace_back(ScalarParameter{kStripe});
  return kernel;
}

}  // namespace weir

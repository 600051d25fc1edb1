#include "weir/backend/cpu/shortcut.h"

#include "weir/backend/cpu/lets.h"
#include "weir/graph/sums.h"

namespace weir {

Block lower_shortcut(const Nest& nest, const Expr& shortcut, int lanes, const GridPosition& at, Block whole) {
  Block block;
  int names = 0;
  Lets named(block, names);
  const Expr sum = total(shortcut.type());
  const Expr epilogue = replace(nest.value, shortcut_or_total(shortcut), sum);

  // A sum is finite only if all of its terms are, so one test serves the tile.
  std::map<int, Expr> checks;  // by their lanes
  for (int64_t channel = 0; channel < at.channels.segment.width; channel += lanes) {
    const auto width = static_cast<int>(std::min<int64_t>(lanes, at.channels.segment.width - channel));
    for (int pixel = 0; pixel < at.pixels.segment.width; ++pixel) {
      const Bindings place = place_in_tile(nest, at, pixel, channel);
      const Expr quick = named("quick", in_channels(nest, shortcut, place, at.ranges, {.lanes = width}));
      const Expr value = in_channels(nest, epilogue, place, at.ranges, {.lanes = width, .known = {{sum, quick}}});
      block.emplace_back(Store{nest.output.name, {substitute(nest.position, place)}, value});
      const auto [check, fresh] = checks.try_emplace(width, quick);
      if (!fresh) check->second = named("check", check->second + quick);
    }
  }
  std::optional<Expr> all;
  for (const auto& [width, check] : checks) {
    const Expr across = width == 1 ? check : apply(Op::sum_lanes, {check});
    all = all ? *all + across : across;
  }
  block.emplace_back(If{apply(Op::logical_not, {is_finite(all.value_or(0))}), std::move(whole)});
  return block;
}

}  // namespace weir

#include "weir/backend/cpu/loops.h"

#include <bit>

#include "weir/ir/simplify.h"

namespace weir {

Block loop_to(const std::string& name, const Expr& end, Block body) {
  Block block;
  block.emplace_back(For{name, 0, end, std::move(body)});
  return block;
}

Block loops_over(const Nest& nest, const std::vector<Axis>& axes, Block body) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    body = loop_to(axis->name, nest.end_of(*axis), std::move(body));
  return body;
}

Block loops_over(const std::vector<Segment>& segments, const std::string& name, Ranges& ranges,
                 const std::optional<Expr>& end, const TileBody& body) {
  Block block;
  for (const Segment& segment : segments) {
    ranges[name] = {0, segment.count - 1};
    const Expr index = segment.count == 1 ? Expr(0) : variable(name);
    const Expr count =
        end ? clamp((*end - segment.begin + segment.width - 1) / segment.width, 0, segment.count) : segment.count;
    append(block, loop_to(name, count, body({segment, index, simplify(index * segment.width + segment.begin)})));
  }
  return block;
}

Block loops_over_rest(const Axis& pixel, int64_t width, const Expr& begin, const Expr& end, Ranges& ranges,
                      const TileBody& body) {
  Block block;
  const Expr first = variable("first_pixel");
  const auto widest = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(width - 1, 1))));
  for (int64_t own = widest; own > 0; own /= 2) {
    const Expr left = own == widest ? end - begin : (end - begin) % (2 * own);
    ranges[first.name()] = {0, pixel.extent - own};
    Block tile{Let{first.name(), clamp(end - left + variable(kPixelTiles) * own, 0, pixel.extent - own)}};
    append(tile, body({{0, own, 1}, 0, first}));
    append(block, loop_to(kPixelTiles, left / own, std::move(tile)));
  }
  return block;
}

}  // namespace weir

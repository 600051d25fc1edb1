#include "weir/backend/cpu/loops.h"

#include "weir/ir/simplify.h"

namespace weir {

Block loops_over(const std::vector<Segment>& segments, const std::string& name, Ranges& ranges,
                 const std::function<Block(const Tiles&)>& body) {
  Block block;
  for (const Segment& segment : segments) {
    ranges[name] = {0, segment.count - 1};
    const Expr index = segment.count == 1 ? Expr(0) : variable(name);
    Block tile = body({segment, index, simplify(index * segment.width + segment.begin)});
    block.emplace_back(For{name, 0, segment.count, std::move(tile)});
  }
  return block;
}

}  // namespace weir

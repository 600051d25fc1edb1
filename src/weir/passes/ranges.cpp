#include "weir/passes/ranges.h"

#include "weir/ir/text.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// The last step of a loop whose end is unknown. A bound this large says only that the extent is an i32.
constexpr int64_t kUnbounded = INT32_MAX - 1;

}  // namespace

void learn_range(const Stmt& stmt, Ranges& ranges) {
  if (const auto* loop = std::get_if<For>(&stmt)) {
    ranges[loop->variable] = {bounds(loop->begin, ranges).min, bounds(loop->end, ranges).max - 1};
  } else if (const auto* let = std::get_if<Let>(&stmt)) {
    if (is_float(let->value.type().scalar) || let->value.type().lanes > 1) {
      ranges.erase(let->name);
    } else {
      ranges[let->name] = bounds(let->value, ranges);
    }
  }
}

Buffer at_largest(Buffer buffer, const Ranges& ranges) {
  for (Expr& extent : buffer.shape) {
    if (extent.op() == Op::constant) continue;
    const int64_t most = bounds(extent, ranges).max;
    if (most >= kUnbounded) {
      fail("the extent {0} of {1} has no constant bound; give it one, as in min({0}, 256)", to_text(extent),
           buffer.name);
    }
    extent = std::max<int64_t>(most, 0);
  }
  return buffer;
}

}  // namespace weir

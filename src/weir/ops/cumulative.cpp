#include "weir/ops/cumulative.h"

#include <fmt/format.h>

#include "weir/graph/sums.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

constexpr std::string_view kCumulative = R"(
func cumulative(x: const {type}[{outer}, {length}, {inner}], y: {type}[{outer}, {length}, {inner}]) {{
  for parallel a in 0..{outer} {{
    for parallel c in 0..{inner} {{
      allocate running: {type}[2] in private {{
        running[0] = {identity}
        running[1] = 0
        for step in 0..{length} {{
          let k = {position}
          let before = running[0]
          {update}
          y[a, k, c] = {result}
        }}
      }}
    }}
  }}
}})";

// Each step carries, as graph/sums.h describes, and running[1] is the low part.
constexpr std::string_view kCompensatedStep = R"(let low = running[1] + x[a, k, c]
          running[0] = before + low
          running[1] = select(abs(running[0]) < inf, low - (running[0] - before), 0))";

}  // namespace

Tensor cumulative(Builder& b, const Tensor& x, const Running& running) {
  if (x.type == Scalar::boolean) fail("bool operands are not supported");
  if (element_count(x.shape) == 0) return x;
  using fmt::arg;
  const Lines lines = lines_along(x.shape, running.axis);
  const bool adds = running.combine == Op::add;
  const std::string_view update = needs_carries(running.combine, x.type, lines.length) ? kCompensatedStep
                                  : adds ? "running[0] = before + x[a, k, c]"
                                         : "running[0] = before * x[a, k, c]";
  const std::string text =
      fmt::format(kCumulative, arg("type", name_of(x.type)), arg("outer", lines.outer), arg("length", lines.length),
                  arg("inner", lines.inner), arg("identity", adds ? 0 : 1), arg("update", update),
                  arg("position", running.reversed ? fmt::format("{} - step", lines.length - 1) : "step"),
                  arg("result", running.exclusive ? "before" : "running[0]"));
  return reshape(b, call_text(b, text, {x})[0], x.shape);
}

}  // namespace weir::ops

// Taking the guards of padded reads out of inner loops.
#pragma once

#include <optional>
#include <vector>

#include "weir/ir/axis.h"

namespace weir {

// The values of `position` for which a simplified comparison holds, if it says no more than that. With c < 8,
// `1 <= x` says that 8*x + c is in [8, INT32_MAX].
struct Positions {
  Interval at_most{INT32_MIN, INT32_MAX};
  std::optional<Expr> last;  // A formula of sizes, if they may end sooner.

  void narrow(const Positions& other);
  // In this run.
  Expr holds(const Expr& position) const;
};
std::optional<Positions> guarded_positions(const Expr& comparison, const Expr& position, const Ranges& ranges);

// A formula without the guards that an open extent puts at the end of an axis, and how far along the axis they all
// hold, wherever the window is. With k < 3, `x + k - 1 < n` holds for x < n - 1.
struct Interior {
  Expr formula;
  std::optional<Expr> end;  // if there were such guards
};
Interior interior_of(const Axis& axis, const Expr& formula, const std::vector<Axis>& window);

// `count` neighbouring tiles, each `width` wide.
struct Segment {
  int64_t begin = 0;
  int64_t width = 1;
  int64_t count = 1;

  int64_t end() const { return begin + width * count; }
  bool operator==(const Segment&) const = default;
};

// Cuts an axis into tiles, and groups those that can share their code. A 3-wide window over 14 padded pixels, by 4:
//
//   [0 1 2 3]   [4 5 6 7] [8 9 10 11]   [12 13]
//   left edge   no guard is needed      right edge, and ragged
//
// `window` holds the reduction's axes. A guard that changes too often to cut at is left to be tested as the code runs.
std::vector<Segment> segments_of(const Axis& axis, int64_t width, const Expr& formula, const std::vector<Axis>& window);

}  // namespace weir

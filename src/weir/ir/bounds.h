// The integers that an expression can take, by interval arithmetic:
//
//   y in [0, 3], k in [0, 2]:   2*y + k - 1  is in [-1, 7]      (2*y + k) / 4  is in [0, 2]
#pragma once

#include <algorithm>
#include <map>
#include <string>

#include "weir/ir/expr.h"

namespace weir {

// Both ends are inside. It is empty if max < min.
struct Interval {
  int64_t min = 0;
  int64_t max = -1;

  bool empty() const { return max < min; }
  int64_t size() const { return empty() ? 0 : max - min + 1; }
  bool contains(Interval other) const { return other.empty() || (min <= other.min && other.max <= max); }
  bool operator==(const Interval&) const = default;
};

inline Interval intersect(Interval a, Interval b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

inline Interval hull(Interval a, Interval b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

using Ranges = std::map<std::string, Interval>;

// Of an integer or bool expression. Loads, variables without a range, and results that might wrap span their type.
// A size has its own bounds, unless `ranges` has others.
Interval bounds(const Expr& e, const Ranges& ranges);

// A lower bound that is still a function of `kept`, the other variables being anywhere in their ranges:
// 2*y + k - 1 gives 2*y - 1.
Expr lower_bound_in(const Expr& e, const std::string& kept, const Ranges& ranges);

}  // namespace weir

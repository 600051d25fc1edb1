#include "weir/ir/trip_count.h"

#include <algorithm>

#include "weir/ir/simplify.h"

namespace weir {

int64_t most_between(const Expr& begin, const Expr& end, const Ranges& ranges) {
  if (end.op() != Op::min) return bounds(simplify(end - begin, ranges), ranges).max;
  return std::min(most_between(begin, end.arg(0), ranges), most_between(begin, end.arg(1), ranges));
}

}  // namespace weir

#pragma once

#include "weir/ir/bounds.h"

namespace weir {

// A bound on the steps of a loop between these ends. An end that is a minimum, as a ragged tile's is, gives the lesser
// of its two sides' bounds.
int64_t most_between(const Expr& begin, const Expr& end, const Ranges& ranges);

}  // namespace weir

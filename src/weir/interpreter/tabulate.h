// Evaluates a scalar expression at every point of a box, many points at a time. This is how constants fold and how
// weights are packed.
#pragma once

#include <functional>
#include <optional>

#include "weir/ir/axis.h"
#include "weir/support/array.h"

namespace weir {

// The array behind a load's name. A load gives one index for each axis, or a single row-major position.
using Arrays = std::function<const Array&(const std::string& name)>;

// An array with the shape of `axes`. If there is a reduction, `value` has its result as `total`. Throws Error if a
// load that is not guarded by a select leaves its array.
Array tabulate(const std::vector<Axis>& axes, const Expr& value, const Arrays& arrays,
               const std::optional<Reduction>& reduction = std::nullopt);

}  // namespace weir

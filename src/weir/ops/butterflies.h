// The fast Fourier transform of a length with small prime factors, as a function of the IR. It copies each line in
// digit-reversed order, and then each pass joins neighbouring transforms, `radix` at a time, in place:
//
//   12 points:   12 of 1   -- radix 4 -->   3 of 4   -- radix 3 -->   1 of 12
#pragma once

#include "weir/ir/module.h"
#include "weir/ops/lines.h"

namespace weir::ops {

bool has_small_factors(int64_t length);

// f(x[outer, length, inner, 2], roots[length, 2], y), where roots[k] is exp(sign * 2 pi i k / length). The length is
// fixed.
Function butterflies(Scalar type, const Lines& lines, int sign);

}  // namespace weir::ops

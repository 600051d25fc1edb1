// Operators that ask where a sliding window's taps fall. Images have their channels first.
#pragma once

#include "weir/ops/pool.h"

namespace weir::ops {

// Where each of a max pool's results first is in x, as a position in the flattened tensor. With `column_major`, the
// spatial axes count in reverse order.
Tensor positions_of_maxima(Builder& b, const Tensor& x, const Pool& pool, const Tensor& maxima, bool column_major);

// The sum of each window, in floats.
Tensor sum_pool(Builder& b, const Tensor& x, const Pool& pool);

// `patches` is [batch, channel * tap, window position]. Each of its elements is added to the pixel under its tap.
Tensor overlap_add(Builder& b, const Tensor& patches, const Extents& image, const Pool& pool);

}  // namespace weir::ops

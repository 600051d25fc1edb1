// Bilinear resizing of uint8 and int16 images with their channels last, bit for bit as TFLite's reference kernels do
// it. They weigh the four pixels around a position in one sum, which is in floats for uint8.
#pragma once

#include "weir/ops/resize.h"

namespace weir::ops {

// For int16, positions are multiples of 1/1024.
Tensor quantized_bilinear(Builder& b, const Tensor& x, const Extents& shape, const Position& position);

}  // namespace weir::ops

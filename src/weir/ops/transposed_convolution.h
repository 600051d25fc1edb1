// A convolution run backwards: input i adds itself, times tap k, to the output at
//
//   i * stride + k * dilation - before
//
// Outputs that lie a stride apart, a phase, all use the same taps. So this is an ordinary convolution with output
// channels for each phase, which are then interleaved. With a stride of 2:
//
//   y[2q]     = x[q] * w[0] + x[q - 1] * w[2]
//   y[2q + 1] = x[q] * w[1] + x[q - 1] * w[3]
//
// With three taps, the second phase has no w[3]. Integers get a zero in its place. A zero times an infinity is a NaN,
// so for floats the phases that differ in their taps are separate convolutions.
#pragma once

#include "weir/ops/convolution.h"

namespace weir::ops {

struct TransposedConvolution {
  Window window;                                 // Its padding is cut off the output. "Same" gives input * stride.
  Layout weight_layout = Layout::channels_last;  // `outer` is a group's output channel, `channel` any input channel.
  int64_t groups = 1;
  Shape extra;     // More elements at the end of each spatial axis, if not empty.
  Extents output;  // If not empty, the spatial extents of the result, which then decide how much is cut off.
};

// For all the types that `convolution` takes.
Tensor transposed_convolution(Builder& b, const Tensor& x, const Tensor& weights, const TransposedConvolution& form,
                              const Finish& finish);

}  // namespace weir::ops

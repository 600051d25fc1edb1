// Discrete Fourier transforms of any length, in O(n log n). A tensor's last axis holds the real and imaginary parts of
// a number, or has an extent of 1 if the numbers are real.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

struct Fourier {
  size_t axis = 0;
  int64_t length = 0;    // The signal, whose own length may be open, is cut to it or padded with zeros.
  bool inverse = false;  // It divides by the length.

  // The signal is real, and the spectrum is only its first length / 2 + 1 bins, since the others mirror those.
  bool one_sided = false;
};

Tensor fourier(Builder& b, const Tensor& x, const Fourier& form);

// signal[batch, n, parts] gives [batch, frames, length, parts], with each frame times the window, if there is one.
Tensor frames_of(Builder& b, const Tensor& signal, int64_t length, int64_t step, const std::optional<Tensor>& window);

}  // namespace weir::ops

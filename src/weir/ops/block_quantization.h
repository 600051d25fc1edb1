// Quantization in blocks, as language models have it: a run of neighbours shares a scale, and each has a code of a few
// bits. A layer is its float operator on dequantized tensors; rewrite/pack_blocks.h keeps the codes as narrow as they
// are.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// Integers of 2, 4 or 8 bits in bytes, which hold the first in their low bits.
struct BitFields {
  Shape counts;  // along each axis
  int64_t bits = 4;
  bool is_signed = false;
  bool padded_rows = false;  // Each row along the last axis has an equal share of the bytes, and may leave some unused.
  bool expands = false;      // A constant's fields are worked out at once, although they take several times its bytes.
};

// As int8 or uint8.
Tensor bit_fields(Builder& b, const Tensor& bytes, const BitFields& form);

// Quantizes each block of the last axis to int8, with its largest magnitude at 127, and dequantizes it again. A block
// that holds a NaN or an infinity becomes NaNs.
Tensor through_blocks(Builder& b, const Tensor& x, int64_t block);

}  // namespace weir::ops

// A product of two tensors that are quantized in blocks. Within a block the scales stay the same, so a kernel adds up a
// run of integer products first, and scales their sum once. The term is
//
//   (f32(data * code) - mean * zero_point) * scale
//
// where `mean` is that of the data over the run. Summed over the run, it equals data * (code - zero_point) * scale, and
// yet the codes stay unsigned, as they come out of their words.
#pragma once

#include "weir/ir/axis.h"

namespace weir {

// The most products in a run.
constexpr int64_t kLongestRun = 32;

struct BlockTerm {
  Expr data;  // a load of signed integers
  Expr word;  // i32. The code is (word >> shift) & mask.
  Expr shift;
  int64_t mask = 0;
  Expr mean;  // The last three are f32.
  Expr zero_point;
  Expr scale;

  Expr code() const { return apply(Op::shift_right, word, shift) & mask; }
  Expr term() const;
};

std::optional<BlockTerm> as_block_term(const Reduction& reduction);

// The window's innermost axes, along which only the data and the code vary.
std::vector<Axis> run_of(const BlockTerm& term, const std::vector<Axis>& window);

}  // namespace weir

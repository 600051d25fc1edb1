// Weights that are quantized in blocks stay as narrow as they are, and are widened in registers.
//
// Their codes go into 32-bit words, and the words and scales of neighbouring columns lie side by side in panels, so
// that a kernel reads each from end to end. The layout depends on no tile, and so a gather can read the same constants
// as a product. Where a dot instruction takes four products at once, 4-bit codes lie so in a word:
//
//   bits    0-3  4-7  8-11  12-15  16-19  20-23  24-27  28-31
//   code    0    4    1     5      2      6      3      7          word & 0x0f0f0f0f has codes 0 to 3 as its bytes
//
// If the other factor is quantized to int8 in the same blocks, the product's term becomes that of graph/blocks.h.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

struct BlockLayout {
  int64_t lanes = 1;   // A panel has a multiple of so many columns,
  int64_t widest = 1;  // and at most so many.
  // Whether the words of a run go to planes of their own. A core with caches reads several streams from memory half
  // again as fast as one.
  bool in_planes = false;
  // For codes of so many bits, how many products one dot takes. Without it, the products are in floats.
  std::function<int(int64_t bits)> depth;
};

// It takes a graph whose dequantizers are not folded yet. It serves matrices whose blocks run along the summed axis,
// and fill whole words.
Graph pack_blocks(Graph graph, const BlockLayout& layout);

}  // namespace weir

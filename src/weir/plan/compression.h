// A constant with few distinct values, as after clustering or 4-bit quantization, is stored as a palette of them and a
// short code for each element.
#pragma once

#include "weir/graph/graph.h"

namespace weir {

// The distinct elements of an array. They are told apart by their bits, so that -0.0 and each NaN survive.
struct Palette {
  Array values;
  std::vector<int32_t> codes;  // for each element, its position in `values`
  int bits = 1;                // of a code
};

// Nothing if there are more than `most` values.
std::optional<Palette> palette_of(const Array& array, size_t most);

// Sets `code_bits` for each constant that it would shrink by enough to pay for expanding it.
Graph with_compressed_weights(Graph graph);

// Of the constant that the part's reduction multiplies by; 0 unless that is compressed.
int code_bits_of(const Graph& graph, const Part& part);

// Of the constants that the part reads, as they are stored.
Bytes stored_bytes(const Graph& graph, const Part& part);

}  // namespace weir

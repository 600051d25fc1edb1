// One matrix of weights in blocks, in the layout of pack_blocks.h.
#pragma once

#include "weir/graph/blocks.h"
#include "weir/rewrite/pack_blocks.h"

namespace weir {

// By its output, the formula of each map that reads only constants and other such maps.
using ConstantMaps = std::map<TensorId, Expr>;

struct BlockMatrix {
  size_t summed_axis = 0;  // of the dequantized tensor. The other one has the columns.
  int64_t columns = 0;     // with those that fill the last panel
  int64_t block = 0;
  int64_t codes_in_word = 0;
  int64_t depth = 1;

  // Functions of the variables `column` and `step`. The data and its mean are left to the product.
  BlockTerm parts;
  Expr zero_point;  // i32

  static Bindings at(const Expr& column, const Expr& step) { return {{"column", column}, {"step", step}}; }
  Expr weight() const { return cast(Scalar::f32, parts.code() - zero_point) * parts.scale; }
};

// Whether the map dequantizes a matrix in blocks that can be packed.
bool is_block_matrix(const Graph& graph, const ConstantMaps& maps, TensorId map);

// Adds its constants to the graph, unless equal ones are there.
BlockMatrix packed_matrix(Graph& graph, const ConstantMaps& maps, TensorId map, const BlockLayout& layout);

}  // namespace weir

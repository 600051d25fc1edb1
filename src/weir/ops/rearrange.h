// Operators that only change where each element of one tensor is. Those that change nothing return their input.
#pragma once

#include "weir/graph/builder.h"
#include "weir/ops/layout.h"

namespace weir::ops {

// Element i of the result is x(source(i)).
Tensor rearrange(Builder& b, const Tensor& x, const Extents& shape, const std::function<Index(Index)>& source);

// One extent may be -1, for whatever is left.
Tensor reshape(Builder& b, const Tensor& x, Extents shape);

// x with these extents, which its own must equal in every run. `role` names it in the message.
Tensor conformed(Builder& b, const Tensor& x, const Extents& shape, std::string_view role);

// For a result whose bounds may be higher than those of x: the index, moved inside them where it is a dead element's.
Index within_bounds(const Tensor& x, Index index);

// Drops these axes of extent 1, or all such axes if none are named. A run in which an open axis would then be
// dropped is refused.
Tensor squeeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes);

// The axes are positions in the result.
Tensor unsqueeze(Builder& b, const Tensor& x, const std::vector<int64_t>& axes);

// Axis k of the result is axis order[k] of x.
Tensor transpose(Builder& b, const Tensor& x, const std::vector<int64_t>& order);
Tensor swap_axes(Builder& b, const Tensor& x, size_t first, size_t second);

// Broadcasts x and the shape against each other.
Tensor expand(Builder& b, const Tensor& x, const Extents& shape);

Tensor tile(Builder& b, const Tensor& x, const Extents& repeats);

Tensor reverse(Builder& b, const Tensor& x, const std::vector<int64_t>& axes);

// Whether a channel's number starts with the position in the block or ends with it.
enum class BlockOrder { block_first, block_last };

// Between channels and square blocks of pixels, in images of rank 4.
Tensor depth_to_space(Builder& b, const Tensor& x, Layout layout, int64_t block, BlockOrder order);
Tensor space_to_depth(Builder& b, const Tensor& x, Layout layout, int64_t block,
                      BlockOrder order = BlockOrder::block_first);

}  // namespace weir::ops

// What operators ask of their operands. Each function throws Error with a message for the model's user.
#pragma once

#include <string_view>
#include <vector>

#include "weir/graph/builder.h"

namespace weir::ops {

// A negative axis counts from the end.
size_t axis_in(int64_t axis, size_t rank);

// In increasing order, each once.
std::vector<size_t> axes_in(const std::vector<int64_t>& axes, size_t rank);

// first, first + 1, ..., rank - 1
std::vector<size_t> axes_from(size_t first, size_t rank);

// `role` names the operand in the message: "the bias".
void require_type(const Tensor& x, Scalar type, std::string_view role);
void require_rank(const Tensor& x, size_t rank, std::string_view role);
void require_rank_at_least(const Tensor& x, size_t rank, std::string_view role);
// These very extents, as of weights.
void require_shape(const Tensor& x, const Extents& shape, std::string_view role);
// Open extents may differ in their formulas, and the run then checks that they agree. Afterwards any index inside the
// bounds of `shape` is inside x, so x must not have lower bounds. `conformed` in rearrange.h takes those too.
void require_shape(Builder& b, const Tensor& x, const Extents& shape, std::string_view role);

void require_float(const Tensor& x);
void require_integer(const Tensor& x, std::string_view role);
void require_same_type(const Tensor& x, const Tensor& y);

// For a stride, a padding or the like, which becomes part of an index: low <= value, and sums of a few fit an i32.
void require_index(int64_t value, int64_t low, std::string_view role);
// For an open value, the run checks it.
void require_index(Builder& b, const Extent& value, int64_t low, std::string_view role);

// extent / block. Throws Error, or has the run check, that nothing is left over.
Extent whole_blocks(Builder& b, const Extent& extent, int64_t block);

}  // namespace weir::ops

// A KV cache with new rows. As state, it is updated in place.
#pragma once

#include "weir/graph/builder.h"

namespace weir::ops {

// `past` with the extent `length` along the axis, zeros beyond its own, and `rows` written from `start`. That is an
// integer of any type, which may read data and the index of the axes before `axis`. Rows that fall outside are dropped.
Tensor with_rows(Builder& b, const Tensor& past, const Tensor& rows, size_t axis, const Extent& length,
                 const std::function<Expr(const Index&)>& start);

}  // namespace weir::ops

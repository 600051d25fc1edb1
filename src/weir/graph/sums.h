// Keeping float sums accurate.
//
// Rounding errors grow with the length of a sum: two million terms of 0.7, added one by one in float32, come to 2% too
// much. So a long sum is compensated. It is held in two parts, and every few hundred steps the low part is carried into
// the high one, keeping what that addition rounded off.
//
// A sum may also have a shortcut: a faster formula that is as good, unless it overflows or meets an infinity. The
// part's value then takes the shortcut where that is finite and the total elsewhere, and a kernel runs the reduction
// only for the tiles that need it.
#pragma once

#include "weir/ir/axis.h"

namespace weir {

// One step of a reduction. A float minimum or maximum passes over a term that is NaN.
Expr combined(Op combine, const Expr& so_far, const Expr& term);

// So one of nothing but NaNs would end as its identity. The plain sum of its terms is kept beside it, and stands in for
// it then: that is a NaN if any term was one, and otherwise the identity too.
bool needs_plain_sum(Op combine, Scalar type);
Expr or_plain_sum(Op combine, const Expr& extreme, const Expr& sum);

// The results of two parts of one reduction, as that of the whole.
Expr merged(Op combine, const Expr& first, const Expr& second);

// The most steps that a sum takes without a carry. Products take more, since they would feel its cost.
constexpr int64_t kLongestPlainSum = 256;
constexpr int64_t kLongestPlainDot = 1024;

// Whether so many steps are too many for a plain sum of this type.
bool needs_carries(Op combine, Scalar type, int64_t steps, int64_t longest = kLongestPlainSum);

// What is left of `low` once `carried = high + low` has been rounded. Beside an infinity, nothing is.
Expr left_after_carry(const Expr& high, const Expr& low, const Expr& carried);

Expr is_finite(const Expr& x);

// What stands for the total in the value of a part that has this shortcut.
Expr shortcut_or_total(const Expr& shortcut);

// Of a part's value or a nest's.
std::optional<Expr> shortcut_in(const Expr& value);

}  // namespace weir

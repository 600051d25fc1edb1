// Pieces of the IR's text, for a text form that holds them among other things.
#pragma once

#include "weir/ir/module.h"
#include "weir/ir/tokens.h"

namespace weir::syntax {

// A list of numbers, or `hex` and its strings.
Array parse_array(Tokens& tokens, Scalar type, const Shape& shape);

// One `func` or `extern func`, which sees no constant and no other function.
// Its body may use the sizes.
Function parse_function(Tokens& tokens, const std::vector<Expr>& sizes);

}  // namespace weir::syntax

// The text form of the IR, as in .weir files. Printing and then parsing gives the same module.
#pragma once

#include <string>
#include <string_view>

#include "weir/ir/module.h"

namespace weir {

std::string to_text(const Expr& e);
std::string to_text(const Function& function);
std::string to_text(const Module& module);

// A constant's elements: a list of numbers, or `hex` and its strings.
std::string to_text(const Array& data);

// Any bytes as a string.
std::string quoted_text(std::string_view bytes);

// How an error names a statement: "function scale, `y[i] = x[i]`". Blocks are left out, and a long line is cut.
std::string location_text(const Function& function, const Stmt& stmt);

// Throws an Error that starts with "line:column: ".
Module parse_module(std::string_view text);

// Whether a file starts as IR text does.
bool looks_like_module(std::string_view text);

}  // namespace weir

// Constants in C. Short ones are lists of numbers. Long ones are strings, which compilers read ten times as fast.
#pragma once

#include <string>

#include "weir/support/array.h"

namespace weir {

// The macros that the definitions use.
std::string c_constants_preamble(const std::string& model_name, Bytes alignment);

struct CConstant {
  std::string definition;
  std::string elements;  // an expression for the array of its elements
};

CConstant c_constant(const std::string& name, const Array& data);

}  // namespace weir

// Prints a module as C99.
#pragma once

#include <string>

#include "weir/emit/interface.h"
#include "weir/ir/module.h"
#include "weir/support/contents.h"
#include "weir/target/target.h"

namespace weir {

// NAME.h
std::string c_header(const Interface& interface, const Target& target);

// NAME.c. The module has been through `arena`: only private buffers are still allocated.
Contents c_source(const Module& module, const Interface& interface, const Target& target);

// "float", "int8_t"
std::string_view c_type(Scalar type);

}  // namespace weir

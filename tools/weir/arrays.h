// The arrays that `weir run` gives, and how messages name an array.
#pragma once

#include <string>
#include <vector>

#include "weir/ir/port.h"
#include "weir/support/array.h"

namespace weir {

std::string type_text(Scalar type, const Extents& shape);  // float32 1x10
std::string port_text(const Port& port);                   // "scores", float32 1x10

// A line for each: output_0.npy: "scores", float32 1x10: 0.01 0.93 ...
void print_outputs(const std::vector<Port>& ports, const std::vector<Array>& arrays);

}  // namespace weir

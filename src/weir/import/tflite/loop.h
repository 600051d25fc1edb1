// WHILE. It is a scan if its steps can be counted, in numbers or in sizes, and otherwise a loop that tests its
// condition in the run.
#pragma once

#include "weir/import/tflite/node.h"

namespace weir::tflite {

Tensors build_loop(Node& node, const schema::WhileOptionsT& options, const Tensors& initial);

}  // namespace weir::tflite

// Arrays as people have them, turned into the types that a model takes.
#pragma once

#include "weir/ir/port.h"
#include "weir/support/array.h"

namespace weir {

// Floats as other floats, rounded, or integers as other integers. Nothing for other pairs, whose meaning is open.
// Throws Error for a value that is outside the type.
std::optional<Array> same_numbers_as(Scalar type, const Array& array);

// The stored integers of a quantized port for these real numbers, which have its shape. They are rounded as TFLite's
// QUANTIZE does, with ties away from zero, and saturated. Throws Error for a NaN.
Array quantized_for(const Port& port, const Array& reals);

}  // namespace weir

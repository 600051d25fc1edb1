#pragma once

#include "weir/target/target.h"

namespace weir {

// An estimate for evaluating the expression once, among many that are independent. What repeats counts once, and
// constants and sums of indices are free.
double cycles_of(const Expr& e, const Target& target);

double cycles_to_store(Type type, const Target& target);

// Data comes from the first memory that holds the `footprint`: everything touched between its uses.
double cycles_per_byte(const Target& target, Bytes footprint);

}  // namespace weir

// The part of a buffer that one step of a loop touches: a window of constant size that moves with the step. The
// step is a workgroup on a GPU, a chunk of a sum, or a stripe of columns or channels.
//
//   y = 8*g + (0 to 7), k = 0 to 2:     2*y + k - 1   lies in   16*g - 1 + (0 to 16)
#pragma once

#include "weir/ir/bounds.h"
#include "weir/ir/linear.h"

namespace weir {

// From `origin` up to but not including `origin + extent`.
struct Span {
  Linear origin;
  int64_t extent = 1;
};

Span fixed_span(Interval interval);
Shape shape_of(const std::vector<Span>& box);

// A variable that is the same throughout the step.
Span span_at(const std::string& variable);

using Spans = std::map<std::string, Span>;

// Sums, divisions by constants and clamps move with their variables. Any other term counts at its bounds in `ranges`.
Span span_of(const Expr& index, const Spans& variables, const Ranges& ranges);

// One span for each index of a load.
std::vector<Span> footprint_of(const Expr& load, const Spans& variables, const Ranges& ranges);

// Holds both. If they move differently, `ranges` says how far apart they can be.
Span hull(const Span& a, const Span& b, const Ranges& ranges);

}  // namespace weir

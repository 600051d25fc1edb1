// A graph as text, for people and for tests. Printing and then parsing gives the same graph, but that tensors are
// numbered anew and those that nothing uses are left out. Types, constants, formulas and functions are written as in
// the IR's text.
//
//   graph {
//     input t0: f32[8, 4] rows 0 as "image"
//     const t1: f32[3] = [0.25, 0.5, 0.25]
//     t2: f32[6, 4] rows 0 from "blur" = add over [r0: 3] of t0[i0 + r0, i1] * t1[r0]
//       then max(0.0, total)
//     output t2 as "blurred"
//   }
//
// docs/ir.md has the rest. It is no stored format, and may change with any version.
#pragma once

#include <string_view>

#include "weir/graph/graph.h"

namespace weir {

std::string to_text(const Graph& graph);

// Throws an Error that starts with "line:column: ", also for what is well formed but is no graph.
Graph parse_graph(std::string_view text);

// Whether a file starts as a graph's text does.
bool looks_like_graph(std::string_view text);

}  // namespace weir

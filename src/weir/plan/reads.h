// Streamed inputs. Each gains a part that copies it, and everything else reads the copy. That part is a stage like any
// other, so its rows roll or scatter, but it lowers to calls of the caller's reader: one for each row, in order.
#pragma once

#include "weir/schedule/stage.h"

namespace weir {

// Each copy comes just before its first reader. The parts must be in their final order and form.
Graph with_reads(Graph graph);

// The position among the inputs of the one that the part pulls, if it is such a copy.
std::optional<size_t> input_read_by(const Graph& graph, const Part& part, Io io);

// Nothing if the input has planes, since its first row is not complete until its last plane has come.
std::optional<Stage> striped_read(const Graph& graph, const Part& read);

// The bytes of the longest row of any input.
Bytes largest_read(const Graph& graph);

}  // namespace weir

// A loop around a run of parts, along another axis than the rows. It cuts an axis of the last part into stripes, and
// footprints carry a stripe back to the parts before, whose tensors then exist only a stripe at a time.
//
// Along an axis of the output it is recomputing: where windows overlap, the halo is computed twice. Along an axis of
// the reduction it is reducing: each stripe adds to the sums of the one before, and the last applies the epilogue.
//
// Stripes at the edges meet padding, or are short. They are peeled off, so that the others share kernels without
// guards. For two filters of three taps, `a` and then `b`, over 14 columns in stripes of 3:
//
//   stripes   b                  a
//   0         0..2               0..3
//   1 to 3    3*s + (3..5)       3*s + (2..6)      with s from 0 to 2
//   4         12..13             11..13
#pragma once

#include "weir/graph/graph.h"
#include "weir/schedule/footprint.h"

namespace weir {

// The variable that counts the stripes of one peel, from 0.
inline const std::string kStripe = "stripe";

// Neighbouring stripes that share their kernels.
struct Peel {
  Interval stripes;
  Span along;                                   // the loop's axis
  std::map<TensorId, std::vector<Span>> boxes;  // of all that the loop reads and writes, but constants
  int64_t offset = 0;                           // along the axis, of the piece of the output that it writes
};

struct StripeLoop {
  size_t begin = 0;  // positions in Graph::parts
  size_t end = 0;
  Axis axis;
  int64_t stripe = 1;
  int64_t edge = 1;  // The first stripe and the last have a halo on one side only, so they may be this wide.

  // An inner loop runs once for each row, inside a cascade. An outer one runs its cascades once for each stripe.
  bool inner = false;

  // An outer, recomputing loop may leave its output in one piece for each peel, which takes no bytes until that peel
  // runs. One more part, right after the loop, then joins them.
  bool joined = false;

  // `with_loops` finds these.
  std::vector<Peel> peels;
  std::string noun;  // for people: "columns" or "channels"

  int64_t count() const {
    return edge >= axis.extent ? 1 : 2 + ceil_div(std::max<int64_t>(0, axis.extent - 2 * edge), stripe);
  }

  // Where a stripe starts along the axis, or the last one ends.
  int64_t start_of(int64_t number) const {
    return number == 0 ? 0 : number == count() ? axis.extent : edge + (number - 1) * stripe;
  }
};

// The axes of the part that a loop can cut: those of its output but the rows, and then those of its reduction.
std::vector<Axis> axes_to_cut(const Graph& graph, const Part& last);

// Whether the axis is the reduction's.
bool reduces_along(const Part& part, const Axis& axis);

// Whether the part is the last of a reducing loop, and so adds to sums from stripe to stripe.
bool carries_sums(const Graph& graph, const Part& part);

// Every part of the loop must lead to the last.
Peel peel_of(const Graph& graph, const StripeLoop& loop, Interval stripes);

// Where each variable of a part inside the loop is, in these stripes.
Spans spans_in(const Graph& graph, const StripeLoop& loop, const Peel& peel, const Part& part);

// A tensor as one peel of the loop stores it. An outer loop's peels each get tensors of just their size.
Tensor stored_in(const Graph& graph, const StripeLoop& loop, const Peel& peel, TensorId tensor);

// Throws an Error that says why, if the parts cannot run in the loop. `readers` are the graph's.
void require_loop(const Graph& graph, const StripeLoop& loop, const std::vector<std::vector<size_t>>& readers);

// Sets Part::loop and Tensor::stripe, and adds the joins as plain copies. The loops are in order.
Graph with_loops(Graph graph, const std::vector<StripeLoop>& loops);

// Null unless the part is in a loop of that kind.
inline const StripeLoop* outer_loop(const Part& part) {
  return part.loop && !part.loop->inner ? part.loop.get() : nullptr;
}
inline const StripeLoop* inner_loop(const Part& part) {
  return part.loop && part.loop->inner ? part.loop.get() : nullptr;
}

inline int64_t times_run(const Part& part) { return part.loop ? part.loop->count() : 1; }

// How many stripes each peel has. Outside loops, a part is one peel of one stripe.
std::vector<int64_t> peel_sizes(const Part& part);

// In all stripes of any loop around it, halos included.
int64_t computed_macs(const Graph& graph, const Part& part);

}  // namespace weir

#include "weir/schedule/stripe_loop.h"

#include <algorithm>
#include <utility>

#include "weir/graph/propagator.h"
#include "weir/graph/sums.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// More would make a reducing loop a long sum, which needs carries.
constexpr int64_t kMostStripes = kLongestPlainSum;

// `stripes` count from the first of the span's peel.
Interval reach_of(const Span& span, Interval stripes) {
  const Interval origin = bounds(to_expr(span.origin), {{kStripe, stripes}});
  return {origin.min, origin.max + span.extent - 1};
}

// A span that only ever meets padding gets the nearest element, so that no box is empty. One that moves stays as it is.
Span clipped(const Span& span, int64_t extent) {
  if (!span.origin.terms.empty()) return span;
  const int64_t first = std::clamp<int64_t>(span.origin.constant, 0, extent - 1);
  return fixed_span({first, std::clamp(span.origin.constant + span.extent - 1, first, extent - 1)});
}

bool stays_inside(const Graph& graph, const Peel& peel, Interval stripes) {
  for (const auto& [tensor, box] : peel.boxes) {
    for (size_t axis = 0; axis < box.size(); ++axis) {
      if (!Interval{0, graph.tensors[tensor].shape[axis] - 1}.contains(reach_of(box[axis], stripes))) return false;
    }
  }
  return true;
}

std::vector<Peel> peels_of(const Graph& graph, const StripeLoop& loop) {
  const auto differs = [&](int64_t stripe) {
    return loop.start_of(stripe + 1) - loop.start_of(stripe) != loop.stripe ? 1 : 0;
  };
  Interval middle{differs(0), loop.count() - 1 - differs(loop.count() - 1)};
  if (middle.size() > 1) {
    const Peel all = peel_of(graph, loop, middle);
    const auto inside = [&](int64_t stripe) {
      return stays_inside(graph, all, {stripe - all.stripes.min, stripe - all.stripes.min});
    };
    while (!middle.empty() && !inside(middle.min)) ++middle.min;
    while (!middle.empty() && !inside(middle.max)) --middle.max;
  }
  const bool shares = !middle.empty() && stays_inside(graph, peel_of(graph, loop, middle), {0, middle.size() - 1});
  std::vector<Peel> peels;
  for (int64_t stripe = 0; stripe < loop.count(); stripe = peels.back().stripes.max + 1) {
    peels.push_back(peel_of(graph, loop, shares && stripe == middle.min ? middle : Interval{stripe, stripe}));
  }
  return peels;
}

// Channels are innermost, but for an output in the caller's order, whose planes lie outside its rows.
std::string noun_for(const Graph& graph, const Part& last, const Axis& axis) {
  if (reduces_along(last, axis)) return "channels";
  const bool planar = rows_of(graph.tensors[last.output]).planes > 1;
  return (output_axes(graph, last).back() == axis) != planar ? "channels" : "columns";
}

}  // namespace

void require_loop(const Graph& graph, const StripeLoop& loop, const std::vector<std::vector<size_t>>& readers) {
  for (size_t position = loop.begin; position < loop.end; ++position) {
    const Part& part = graph.parts[position];
    if (part.routine) fail("t{} comes from a scan, a branch or a call, which cannot be cut", part.output);
    const auto is_empty = [&](const Expr& load) { return bytes_of(graph.tensors[tensor_of(load)]) == 0; };
    if (std::ranges::any_of(loads_of(part), is_empty)) fail("t{} reads an empty tensor", part.output);
    if (position + 1 < loop.end && (is_output(graph, part.output) || readers[part.output].back() >= loop.end))
      fail("t{} is needed after the loop, and only its last tensor can be", part.output);
  }
  const Part& last = graph.parts[loop.end - 1];
  if (std::ranges::count(axes_to_cut(graph, last), loop.axis) == 0)
    fail("t{} cannot be cut along {}", last.output, loop.axis.name);
  if (loop.joined && (loop.inner || reduces_along(last, loop.axis) || rows_of(graph.tensors[last.output]).planes > 1))
    fail("only an outer, recomputing loop can leave pieces to join, of a tensor whose rows are outermost");
  if (loop.edge < loop.stripe) fail("its edges cannot be narrower than its other stripes");
  if (loop.count() < 2 || loop.count() > kMostStripes)
    fail("it makes {} stripes of {}, and a loop has from 2 to {}", loop.count(), loop.axis.extent, kMostStripes);
}

// Sums lie as the output does, so with planes a row of them would span all rows.
std::vector<Axis> axes_to_cut(const Graph& graph, const Part& last) {
  const Tensor& output = graph.tensors[last.output];
  std::vector<Axis> axes = output_axes(graph, last);
  if (output.row_axis) axes.erase(axes.begin() + static_cast<ptrdiff_t>(*output.row_axis));
  if (!last.reduction || rows_of(output).planes > 1) return axes;
  axes.insert(axes.end(), last.reduction->axes.begin(), last.reduction->axes.end());
  return axes;
}

bool reduces_along(const Part& part, const Axis& axis) {
  return part.reduction && std::ranges::count(part.reduction->axes, axis) > 0;
}

bool carries_sums(const Graph& graph, const Part& part) {
  return part.loop && !graph.tensors[part.output].stripe && reduces_along(part, part.loop->axis);
}

Spans spans_in(const Graph& graph, const StripeLoop& loop, const Peel& peel, const Part& part) {
  Spans spans;
  for (const auto& [name, range] : ranges_of(graph, part)) spans[name] = fixed_span(range);
  if (part.output == graph.parts[loop.end - 1].output) {
    spans[loop.axis.name] = peel.along;
    return spans;
  }
  const std::vector<Axis> axes = output_axes(graph, part);
  for (size_t axis = 0; axis < axes.size(); ++axis) spans[axes[axis].name] = peel.boxes.at(part.output)[axis];
  return spans;
}

Tensor stored_in(const Graph& graph, const StripeLoop& loop, const Peel& peel, TensorId tensor) {
  Tensor stored = graph.tensors[tensor];
  if (stored.stripe && !loop.inner) stored.stripe = shape_of(peel.boxes.at(tensor));
  if (const Part& last = graph.parts[loop.end - 1]; loop.joined && tensor == last.output) {
    const std::vector<Axis> axes = output_axes(graph, last);
    const auto axis = std::ranges::find(axes, loop.axis.name, &Axis::name) - axes.begin();
    stored.shape[axis] = loop.start_of(peel.stripes.max + 1) - peel.offset;
  }
  return stored;
}

Peel peel_of(const Graph& graph, const StripeLoop& loop, Interval stripes) {
  const Interval own{0, stripes.size() - 1};
  Peel peel{stripes, fixed_span({loop.start_of(stripes.min), loop.start_of(stripes.min + 1) - 1})};
  if (loop.joined) peel.offset = loop.start_of(stripes.min);
  if (stripes.size() > 1) peel.along.origin.add(variable(kStripe), loop.stripe);
  for (size_t position = loop.end; position-- > loop.begin;) {
    const Part& part = graph.parts[position];
    const Spans spans = spans_in(graph, loop, peel, part);
    Ranges ranges;
    for (const auto& [name, span] : spans) ranges[name] = reach_of(span, own);
    for (const Expr& load : loads_of(part)) {
      const Tensor& tensor = graph.tensors[tensor_of(load)];
      if (tensor.data) continue;
      std::vector<Span> needed = footprint_of(load, spans, ranges);
      const auto known = peel.boxes.find(tensor.id);
      for (size_t axis = 0; axis < needed.size(); ++axis) {
        Span span = axis == tensor.row_axis ? Span{{}, tensor.shape[axis]} : clipped(needed[axis], tensor.shape[axis]);
        if (known != peel.boxes.end()) span = hull(known->second[axis], span, {{kStripe, own}});
        needed[axis] = clipped(span, tensor.shape[axis]);
      }
      peel.boxes[tensor.id] = std::move(needed);
    }
  }
  return peel;
}

Graph with_loops(Graph graph, const std::vector<StripeLoop>& loops) {
  size_t joins = 0;
  for (const StripeLoop& wanted : loops) {
    const auto loop = std::make_shared<StripeLoop>(wanted);
    loop->begin += joins;
    loop->end += joins;
    loop->peels = peels_of(graph, *loop);
    loop->noun = noun_for(graph, graph.parts[loop->end - 1], loop->axis);
    for (size_t position = loop->begin; position < loop->end; ++position) graph.parts[position].loop = loop;
    for (size_t position = loop->begin; position + 1 < loop->end; ++position) {
      Tensor& tensor = graph.tensors[graph.parts[position].output];
      Shape& widest = tensor.stripe.emplace(tensor.rank());
      for (const Peel& peel : loop->peels) {
        std::ranges::transform(widest, shape_of(peel.boxes.at(tensor.id)), widest.begin(), std::ranges::max);
      }
    }
    if (!loop->joined) continue;
    TensorId& output = graph.parts[loop->end - 1].output;
    const Tensor pieces = add_tensor(graph, graph.tensors[output]);
    graph.tensors[pieces.id].dense = false;
    const Part join = copy_of(graph, pieces, std::exchange(output, pieces.id), "join " + loop->noun);
    graph.parts.insert(graph.parts.begin() + static_cast<ptrdiff_t>(loop->end), join);
    ++joins;
  }
  return graph;
}

std::vector<int64_t> peel_sizes(const Part& part) {
  if (!part.loop) return {1};
  std::vector<int64_t> sizes;
  for (const Peel& peel : part.loop->peels) sizes.push_back(peel.stripes.size());
  return sizes;
}

int64_t computed_macs(const Graph& graph, const Part& part) {
  if (!part.loop || macs_of(graph, part) == 0) return macs_of(graph, part);
  int64_t macs = 0;
  for (const Peel& peel : part.loop->peels) {
    Shape extents{peel.stripes.size()};
    for (const auto& [name, span] : spans_in(graph, *part.loop, peel, part)) extents.push_back(span.extent);
    macs = checked_add(macs, element_count(extents));
  }
  return macs;
}

}  // namespace weir

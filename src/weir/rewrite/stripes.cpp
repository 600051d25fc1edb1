#include "weir/rewrite/stripes.h"

#include <fmt/format.h>

#include <algorithm>

#include "weir/graph/evaluate.h"
#include "weir/graph/sums.h"

namespace weir {
namespace {

Interval range_of(const Striping& striping, int64_t stripe) {
  const int64_t extent = striping.axis.extent;
  return {extent * stripe / striping.count, extent * (stripe + 1) / striping.count - 1};
}

Shape extents_of(const Box& box) {
  Shape shape;
  for (const Interval& range : box) shape.push_back(range.size());
  return shape;
}

// Of the part's variables, while it computes one box of its output for a stripe.
Ranges ranges_in(const Graph& graph, const Striping& striping, int64_t stripe, size_t position, const Box& box) {
  const Part& part = graph.parts[position];
  Ranges ranges = ranges_of(graph, part);
  const std::vector<Axis> axes = output_axes(graph, part);
  for (size_t axis = 0; axis < axes.size(); ++axis) ranges[axes[axis].name] = box[axis];
  if (position + 1 == striping.end) ranges[striping.axis.name] = range_of(striping, stripe);
  return ranges;
}

// A load that only ever meets padding gets the nearest element, so that no tensor is empty.
Box box_read(const Graph& graph, const Expr& load, const Ranges& ranges) {
  const Tensor& tensor = graph.tensors[tensor_of(load)];
  Box box = propagate(graph, load, ranges);
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const int64_t last = tensor.shape[axis] - 1;
    const int64_t first = std::min(box[axis].min, last);
    box[axis] = axis == tensor.row_axis ? Interval{0, last} : Interval{first, std::max(first, box[axis].max)};
  }
  return box;
}

Index shifted(Index index, const Box& box, int64_t direction) {
  for (size_t axis = 0; axis < box.size(); ++axis) index[axis] = index[axis] + direction * box[axis].min;
  return index;
}

// A tensor that holds one box of another.
struct Piece {
  Tensor tensor;
  Box box;

  // By the other's index.
  Expr at(const Index& index) const { return tensor(shifted(index, box, -1)); }
};

// Appends the stripes of one run to a graph.
class Cutter {
 public:
  Cutter(const Graph& model, const Striping& striping, StripedGraph& result)
      : model_(model),
        striping_(striping),
        last_(model.parts[striping.end - 1]),
        result_(result),
        graph_(result.graph) {}

  void run() {
    std::vector<Piece> ends;
    for (int64_t stripe = 0; stripe < striping_.count; ++stripe) {
      add_stripe(stripe);
      ends.push_back(pieces_.at(last_.output));
      if (carries_sums(model_, striping_)) carry(ends, graph_.parts.back());
    }
    if (!carries_sums(model_, striping_)) join(ends);
  }

 private:
  void add_stripe(int64_t stripe) {
    const std::map<TensorId, Box> boxes = boxes_of(model_, striping_, stripe);
    pieces_.clear();
    for (const auto& [tensor, box] : boxes) {
      if (model_.tensors[tensor].data) cut_constant(model_.tensors[tensor], box);
    }
    for (size_t position = striping_.begin; position < striping_.end; ++position) {
      const Part& part = model_.parts[position];
      const Box& box = boxes.at(part.output);
      Tensor tensor = model_.tensors[part.output];
      tensor.shape = extents_of(box);
      if (&part == &last_ && part.reduction && carries_sums(model_, striping_)) {
        tensor.type = part.reduction->term.type().scalar;
      }
      pieces_[part.output] = {add_tensor(graph_, tensor), box};
      graph_.parts.push_back(clone(part, ranges_in(model_, striping_, stripe, position, box)));
      result_.pieces[graph_.parts.back().output] = label(stripe);
    }
  }

  Part clone(Part part, const Ranges& ranges) {
    Bindings origin;
    for (const auto& [name, range] : ranges) origin[name] = variable(name) + range.min;
    if (part.reduction) {
      for (Axis& axis : part.reduction->axes) axis.extent = ranges.at(axis.name).size();
    }
    part.output = pieces_.at(part.output).tensor.id;
    const auto redirected = [&](const Expr& node) {
      const auto piece = node.op() == Op::load ? pieces_.find(tensor_of(node)) : pieces_.end();
      return piece == pieces_.end() ? node : piece->second.at(node.args());
    };
    return transform(graph_, part, [&](const Expr& e) { return substitute(transform(e, redirected), origin); });
  }

  // So that stripes of equal width have equal formulas, and share their kernels.
  void cut_constant(const Tensor& whole, const Box& box) {
    const Shape shape = extents_of(box);
    if (shape == whole.shape) return;
    const std::vector<Axis> axes = axes_for("i", shape);
    const Array data = evaluate(model_, axes, whole(shifted(index_of(axes), box, 1)));
    pieces_[whole.id] = {
        add_tensor(graph_, {.type = whole.type, .shape = shape, .data = data, .code_bits = whole.code_bits}), box};
  }

  // Turns the newest clone of the last part into a link of the chain of sums.
  void carry(const std::vector<Piece>& ends, Part& part) {
    if (!part.reduction) return;
    const Expr own = total(part.reduction->term.type());
    const Index index = index_of(output_axes(graph_, part));
    const Expr sum = ends.size() == 1 ? own : merged(part.reduction->combine, ends[ends.size() - 2].at(index), own);
    if (std::ssize(ends) == striping_.count) {
      result_.pieces[last_.output] = result_.pieces.extract(part.output).mapped();
      part.output = last_.output;
      part.value = replace(part.value, own, sum);
    } else {
      part.value = sum;
    }
    part = transform(graph_, part, std::identity());
  }

  void join(const std::vector<Piece>& ends) {
    const Index index = index_of(output_axes(model_, last_));
    Expr value = ends.back().at(index);
    for (int64_t stripe = striping_.count - 1; stripe-- > 0;) {
      const Expr inside = less_equal(variable(striping_.axis.name), range_of(striping_, stripe).max);
      value = select(inside, ends[stripe].at(index), value);
    }
    const Part part{.layers = {"join " + noun()}, .output = last_.output, .value = value};
    graph_.parts.push_back(transform(graph_, part, std::identity()));
  }

  // Channels are innermost, but for an output in the caller's order, whose planes lie outside its rows.
  std::string noun() const {
    const bool innermost = !carries_sums(model_, striping_) && output_axes(model_, last_).back() == striping_.axis;
    const bool planar = rows_of(model_.tensors[last_.output]).planes > 1;
    return carries_sums(model_, striping_) || innermost != planar ? "channels" : "columns";
  }

  std::string label(int64_t stripe) const {
    const Interval range = range_of(striping_, stripe);
    return fmt::format("{} {}-{}", noun(), range.min, range.max);
  }

  const Graph& model_;
  const Striping& striping_;
  const Part& last_;
  StripedGraph& result_;
  Graph& graph_;
  std::map<TensorId, Piece> pieces_;  // of the stripe at hand, by the model's tensor
};

}  // namespace

bool carries_sums(const Graph& graph, const Striping& striping) {
  const std::optional<Reduction>& reduction = graph.parts[striping.end - 1].reduction;
  return reduction && std::ranges::count(reduction->axes, striping.axis) > 0;
}

std::map<TensorId, Box> boxes_of(const Graph& graph, const Striping& striping, int64_t stripe) {
  std::map<TensorId, Box> boxes;
  const Part& last = graph.parts[striping.end - 1];
  Box& output = boxes[last.output];
  for (const Axis& axis : output_axes(graph, last)) {
    output.push_back(axis == striping.axis ? range_of(striping, stripe) : Interval{0, axis.extent - 1});
  }
  for (size_t position = striping.end; position-- > striping.begin;) {
    const Part& part = graph.parts[position];
    const Ranges ranges = ranges_in(graph, striping, stripe, position, boxes.at(part.output));
    for (const Expr& load : loads_of(part)) {
      const Box needed = box_read(graph, load, ranges);
      Box& box = boxes.try_emplace(tensor_of(load), needed).first->second;
      for (size_t axis = 0; axis < box.size(); ++axis) box[axis] = hull(box[axis], needed[axis]);
    }
  }
  return boxes;
}

StripedGraph cut_into_stripes(const Graph& graph, std::span<const Striping> stripings) {
  StripedGraph result{graph};
  result.graph.parts.clear();
  size_t position = 0;
  const auto copy_until = [&](size_t end) {
    for (; position < end; ++position) result.graph.parts.push_back(graph.parts[position]);
  };
  for (const Striping& striping : stripings) {
    copy_until(striping.begin);
    Cutter(graph, striping, result).run();
    position = striping.end;
  }
  copy_until(graph.parts.size());

  // A stripe may lie wholly on one side of a concatenation, and so have no use for the other.
  result.graph = without_dead_parts(std::move(result.graph));
  std::erase_if(result.pieces, [&](const auto& piece) {
    return std::ranges::count(result.graph.parts, piece.first, &Part::output) == 0;
  });
  int64_t added = 0;
  for (const Part& part : result.graph.parts) added += macs_of(result.graph, part);
  for (const Part& part : graph.parts) added -= macs_of(graph, part);
  result.halo_macs = std::max<int64_t>(0, added);
  return result;
}

}  // namespace weir

// ONNX's operators that hold graphs.
#include <algorithm>
#include <numeric>

#include "weir/import/onnx/scope.h"
#include "weir/ops/branch.h"
#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/lines.h"
#include "weir/ops/rearrange.h"
#include "weir/ops/slice.h"
#include "weir/ops/uneven.h"

namespace weir::onnx {
namespace {

constexpr int64_t kMostUnrolledSteps = 1024;
// Exporters write a huge trip count for a loop that has none. It is no bound to store scan outputs at.
constexpr int64_t kMostStackedSteps = 1 << 24;

template <typename T>
std::vector<T> followed_by(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Tensor as_condition(Builder& b, const Tensor& x) {
  ops::require_type(x, Scalar::boolean, "the condition");
  return ops::reshape(b, x, {});
}

// Two formulas that share no size, as when the model has two names for one dimension. A value that grows is no such
// case.
bool are_unrelated(const Extent& a, const Extent& b) {
  if (a.is_fixed() || b.is_fixed() || depends_on_data(b)) return false;
  return std::ranges::none_of(sizes_in(a), [&](const Expr& size) { return uses(b, size.name()); });
}

// A body's outputs, of which the first are the next `carried` values. Where only the run can tell that one has kept its
// extents, it is given those that it had.
Tensors as_carried(Builder& b, Tensors outputs, const Tensors& carried) {
  for (size_t k = 0; k < std::min(carried.size(), outputs.size()); ++k) {
    Extents shape = outputs[k].extents;
    for (size_t axis = 0; axis < std::min(shape.size(), carried[k].rank()); ++axis) {
      if (are_unrelated(carried[k].extents[axis], shape[axis])) shape[axis] = carried[k].extents[axis];
    }
    outputs[k] = ops::conformed(b, outputs[k], shape, "a carried value");
  }
  return outputs;
}

Items if_then_else(Node& node) {
  Builder& b = node.builder;
  const Tensor condition = as_condition(b, node.input(0));
  const auto then = node.required<Subgraph>("then_branch");
  const auto otherwise = node.required<Subgraph>("else_branch");
  if (condition.data) return import_items(condition.data->at(0).integer != 0 ? then : otherwise, b, {});
  return as_items(ops::branch(
      b, condition, [&] { return import_graph(then, b, {}); }, [&] { return import_graph(otherwise, b, {}); }));
}

Tensor with_axis_moved(Builder& b, const Tensor& x, size_t from, size_t to) {
  std::vector<int64_t> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + static_cast<ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), static_cast<int64_t>(from));
  return ops::transpose(b, x, order);
}

// Which axis each sequence or stack of a Scan lies along, and whether it runs backwards. An empty list is all zeros.
struct Orientations {
  std::vector<int64_t> axes;
  std::vector<int64_t> backwards;

  static int64_t entry(const std::vector<int64_t>& list, size_t k) {
    if (!list.empty() && k >= list.size()) fail("its lists of axes and directions are too short");
    return list.empty() ? 0 : list[k];
  }

  size_t axis(size_t k, const Tensor& x) const { return ops::axis_in(entry(axes, k), x.rank()); }
  Tensor in_turn(Builder& b, size_t k, const Tensor& x) const {
    return entry(backwards, k) != 0 ? ops::reverse(b, x, {0}) : x;
  }
};

struct ScanForm {
  Subgraph body;
  int64_t sequences = 0;
  Orientations inputs;
  Orientations outputs;
};

// The sequences must agree in their first axes.
Tensors scan_over(Node& node, const Tensors& initial, Tensors sequences, const Builder::Step& step) {
  Builder& b = node.builder;
  Extent steps = sequences[0].extents[0];
  for (const Tensor& sequence : sequences) {
    ops::require_rank_at_least(sequence, 1, "each input");
    steps = b.agree(steps, sequence.extents[0],
                    fmt::format("a sequence of shape {} does not have {} steps", sequence.extents.text(), steps));
  }
  ops::require_index(b, steps, 0, "the number of steps");
  steps = max(steps, 0);
  for (Tensor& sequence : sequences) sequence = ops::leading(b, sequence, ops::with_extent(sequence.extents, 0, steps));
  const int64_t draws = node.noise.draws();
  Tensors results = b.scan(steps, initial, sequences, step);
  if (node.noise.draws() == draws) return results;

  // A body that draws noise is built again, with the steps' numbers as one more sequence.
  sequences.push_back(b.map({steps}, [](const Index& i) { return i[0]; }));
  return b.scan(steps, initial, sequences, [&](const Tensors& carried, const Tensors& slices) {
    return node.noise.in_step(slices.back(), [&] { return step(carried, {slices.begin(), slices.end() - 1}); });
  });
}

Tensors scan_of(Node& node, const ScanForm& form, const Tensors& operands) {
  Builder& b = node.builder;
  const Tensors initial(operands.begin(), operands.end() - form.sequences);
  Tensors sequences(operands.end() - form.sequences, operands.end());
  for (size_t k = 0; k < sequences.size(); ++k) {
    sequences[k] = form.inputs.in_turn(b, k, with_axis_moved(b, sequences[k], form.inputs.axis(k, sequences[k]), 0));
  }
  Tensors results = scan_over(node, initial, sequences, [&](const Tensors& carried, const Tensors& slices) {
    return as_carried(b, import_graph(form.body, b, followed_by(carried, slices)), carried);
  });
  for (size_t k = 0; initial.size() + k < results.size(); ++k) {
    Tensor& stack = results[initial.size() + k];
    stack = with_axis_moved(b, form.outputs.in_turn(b, k, stack), 0, form.outputs.axis(k, stack));
  }
  return results;
}

// In version 8, the first input gives the sequences' lengths, and all others have a batch axis in front.
Tensors scan(Node& node) {
  const bool batched = node.opset < 9;
  if (batched && node.has_input(0)) fail("sequence_lens is not supported");
  Tensors operands;
  for (size_t k = batched ? 1 : 0; node.has_input(k); ++k) operands.push_back(node.input(k));
  ScanForm form{node.required<Subgraph>("body"), node.integer("num_scan_inputs")};
  if (form.sequences < 1 || form.sequences > std::ssize(operands)) {
    fail("{} of its {} inputs cannot be scanned", form.sequences, operands.size());
  }
  if (!batched) {
    form.inputs = {node.integers("scan_input_axes"), node.integers("scan_input_directions")};
    form.outputs = {node.integers("scan_output_axes"), node.integers("scan_output_directions")};
    return scan_of(node, form, operands);
  }
  form.inputs.backwards = node.integers("directions");
  ops::require_rank_at_least(operands[0], 1, "each input");
  return scan_over(node, {}, operands,
                   [&](const Tensors&, const Tensors& slices) { return scan_of(node, form, slices); });
}

// Whether the graph's output is its input, perhaps through Identity nodes.
bool hands_on(const StoredGraph& graph, size_t input, size_t output) {
  if (input >= graph.inputs.size() || output >= graph.outputs.size()) return false;
  std::string name = graph.outputs[output];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->op == "Identity" && node->outputs == std::vector{name} && node->inputs.size() == 1)
      name = node->inputs[0];
  }
  return name == graph.inputs[input];
}

Tensor step_number(Builder& b, int64_t step) { return b.constant(Array::of_integers(Scalar::i64, {}, {step})); }
Tensor true_condition(Builder& b) { return b.constant(Array::of_integers(Scalar::boolean, {}, {1})); }

// A Loop's first input: the most steps that it takes.
struct TripCount {
  std::optional<Tensor> given;
  std::optional<Extent> limit = INT64_MAX;  // unless it comes from data
};

TripCount trip_count_of(Node& node) {
  if (!node.has_input(0)) return {};
  const Tensor& given = node.input(0);
  ops::require_integer(given, "the trip count");
  if (!node.builder.follows_from_sizes(given)) return {given, std::nullopt};
  return {given, max(node.extent_input(0), 0)};
}

// A Loop's values are the step's number, the condition, and then the model's own. Those that its body only hands on,
// such as weights and limits, are read from outside, so that constants stay constants.
class RolledLoop {
 public:
  RolledLoop(Node& node, Subgraph body, Tensors initial, TripCount trips)
      : b_(node.builder),
        noise_(node.noise),
        body_(std::move(body)),
        initial_(std::move(initial)),
        trips_(std::move(trips)) {
    for (size_t k = 0; k < initial_.size(); ++k) {
      if (k >= 2 && hands_on(*body_.graph, k, k - 1)) continue;
      changing_.push_back(k);
      carried_.push_back(initial_[k]);
    }
  }

  // Nothing if the number depends on data. Throws Error if the body has no loop form.
  std::optional<Extent> count_steps() const {
    if (!trips_.limit) return std::nullopt;
    const std::optional<int64_t> steps = b_.count_steps(
        trips_.limit->bound(), carried_, 1, [&](const Tensors& carried, const Tensors&) { return step(carried); });
    return steps ? std::optional(min(*trips_.limit, *steps)) : std::nullopt;
  }

  // Makes room for the values whose extents change, as if each step added what the first does. False if none does.
  bool let_values_grow() {
    Tensors next;
    b_.count_steps(0, carried_, 1, [&](const Tensors& carried, const Tensors&) {
      next = outputs_after(carried_);
      return carried;
    });
    next.resize(carried_.size());
    growing_ = ops::uneven_axes(carried_, next);
    for (auto& [k, axis, range] : growing_) {
      const Extent growth = next[k].extents[axis] - carried_[k].extents[axis];
      if (growth.least() < 0) range.min = 0;
      const int64_t most = growths_.emplace_back(std::max<int64_t>(growth.bound(), 0));
      range.max = checked_add(carried_[k].extents[axis].bound(), checked_multiply(most, most_steps(true)));
    }
    carried_ = ops::evened(b_, carried_, growing_);
    return !growing_.empty();
  }

  // Whether the body takes sizes from data even if the step's number and the values are those of the first step.
  bool first_step_measures() const {
    const int64_t before = measuring_nodes(body_);
    b_.count_steps(0, carried_, 1, [&](const Tensors& carried, const Tensors&) {
      step(carried_);
      return carried;
    });
    return measuring_nodes(body_) > before;
  }

  Tensors run(const std::optional<Extent>& steps) const {
    const auto always = [&](const Tensors& carried, const Tensors&) { return step(carried); };
    const Tensors results = steps ? b_.scan(*steps, carried_, {}, always) : until_done();
    const auto stacks = results.begin() + std::ssize(carried_);
    const Tensors values = followed_by(all_values({results.begin(), stacks}), {stacks, results.end()});
    return {values.begin() + 2, values.end()};
  }

 private:
  int64_t own_limit() const { return trips_.limit ? trips_.limit->bound() : INT64_MAX; }

  // Where each step needs room, the user must bound a loop that has no modest limit.
  int64_t most_steps(bool needs_room) const {
    return needs_room && own_limit() > kMostStackedSteps ? std::min(own_limit(), b_.bounds_of_layer().max)
                                                         : own_limit();
  }

  // The stacks have room for the most steps that there can be, and are then cut to those that there were.
  Tensors until_done() const {
    const bool needs_room = body_.graph->outputs.size() >= initial_.size() || !growing_.empty();
    const int64_t limit = most_steps(needs_room);
    const bool needs_bound = needs_room && own_limit() > kMostStackedSteps;
    const bool checks_trips = trips_.given && (needs_bound || !trips_.limit || !trips_.limit->is_fixed());
    const auto checked = [&](Tensors values) {
      if (checks_trips) values[1] = goes_on(values);
      return values;
    };
    Tensors results = b_.loop(limit, checked(carried_), 1,
                              [&](const Tensors& carried, const Tensors&) { return checked(step(carried)); });
    if (!needs_room) return results;

    // A loop that the user's bound has stopped wants one step more at least, which refuses the run.
    const Expr wanted = ops::only_element(results[0]) + cast(Scalar::i64, ops::only_element(results[1]));
    const Extents steps =
        needs_bound ? b_.as_extents(ops::filled(b_, {}, wanted)) : b_.as_extents(results[0], Interval{0, limit});
    for (size_t k = carried_.size(); k < results.size(); ++k) {
      results[k] = ops::leading(b_, results[k], ops::with_extent(results[k].extents, 0, min(steps[0], limit)));
    }
    return results;
  }

  Tensor goes_on(const Tensors& values) const {
    const Expr trips = cast(Scalar::i64, ops::only_element(*trips_.given));
    return ops::filled(b_, {}, ops::only_element(values[1]) & less(ops::only_element(values[0]), trips));
  }

  Tensors all_values(const Tensors& carried) const {
    const Tensors own = ops::trimmed(b_, carried, growing_);
    Tensors values = initial_;
    for (size_t k = 0; k < changing_.size(); ++k) values[changing_[k]] = own[k];
    return values;
  }

  // The values that change, and then the slices to stack.
  Tensors outputs_after(const Tensors& carried) const {
    Tensors values = all_values(carried);
    values[1] = true_condition(b_);
    const Tensor number = ops::unary(b_, values[0], [](const Expr& x) { return x + 1; });
    const Tensors outputs =
        followed_by<Tensor>({number}, noise_.in_step(values[0], [&] { return import_graph(body_, b_, values); }));
    if (outputs.size() < values.size()) fail("its graph has too few outputs");
    Tensors next;
    for (const size_t k : changing_) next.push_back(k == 1 ? as_condition(b_, outputs[k]) : outputs[k]);
    return followed_by(next, {outputs.begin() + std::ssize(values), outputs.end()});
  }

  Tensors step(const Tensors& carried) const {
    const Tensors outputs = outputs_after(carried);
    const Tensors before = ops::trimmed(b_, carried, growing_);
    for (size_t n = 0; n < growing_.size(); ++n) {
      const auto& [k, axis, range] = growing_[n];
      if (outputs[k].rank() != before[k].rank() ||
          maybe_less(before[k].extents[axis] + growths_[n], outputs[k].extents[axis]))
        fail("a carried value grows by more in later steps than in the first, so no room can be planned for it");
    }
    const auto slices = outputs.begin() + std::ssize(changing_);
    return followed_by(as_carried(b_, ops::evened(b_, {outputs.begin(), slices}, growing_), carried),
                       {slices, outputs.end()});
  }

  Builder& b_;
  ops::Noise& noise_;
  Subgraph body_;
  Tensors initial_;
  TripCount trips_;
  std::vector<size_t> changing_;
  Tensors carried_;  // The initial values of those that change, and then the extents of those that grow.
  std::vector<ops::UnevenAxis> growing_;
  std::vector<int64_t> growths_;  // the most that a step adds to each of those axes
};

// Builds the body anew for each step, whose number is then a constant. Nothing if the steps are not known, or too many.
std::optional<Items> unrolled_loop(Builder& b, const Subgraph& body, Items values, int64_t limit) {
  if (body.graph->outputs.size() + 1 < values.size()) return std::nullopt;
  std::vector<Tensors> stacks(body.graph->outputs.size() + 1 - values.size());
  for (int64_t step = 0; step < limit; ++step) {
    const Tensor condition = as_condition(b, tensors_in({values[1]})[0]);
    if (condition.data && condition.data->at(0).integer == 0) break;
    if (!condition.data || step == kMostUnrolledSteps) return std::nullopt;
    const Items outputs = followed_by<Item>({step_number(b, step + 1)}, import_items(body, b, values));
    const auto first_slice = outputs.begin() + std::ssize(values);
    const Tensors slices = tensors_in({first_slice, outputs.end()});
    for (size_t k = 0; k < slices.size(); ++k) stacks[k].push_back(ops::unsqueeze(b, slices[k], {0}));
    values.assign(outputs.begin(), first_slice);
  }
  for (const Tensors& stack : stacks) values.emplace_back(ops::concatenate(b, stack, 0));
  return Items(values.begin() + 2, values.end());
}

// A body has no loop form if it carries a sequence. One whose shapes change with the step has such a form, but only
// unrolling makes them fixed. Only building it tells.
Items loop(Node& node) {
  Builder& b = node.builder;
  const auto body = node.required<Subgraph>("body");
  const TripCount trips = trip_count_of(node);
  const Tensor condition = node.has_input(1) ? as_condition(b, node.input(1)) : true_condition(b);
  const Items initial = followed_by<Item>({step_number(b, 0), condition}, node.items_from(2));
  const auto unrolled = [&] {
    return trips.limit && trips.limit->is_fixed() ? unrolled_loop(b, body, initial, *trips.limit) : std::nullopt;
  };
  std::optional<RolledLoop> rolled;
  std::optional<Extent> steps;
  const int64_t measuring = measuring_nodes(body);
  try {
    steps = rolled.emplace(node, body, tensors_in(initial), trips).count_steps();
  } catch (const Error& error) {
    if (std::optional<Items> results = unrolled()) return *std::move(results);
    if (rolled && rolled->let_values_grow()) return as_items(rolled->run(rolled->count_steps()));
    fail("{}; nor can it be unrolled, which takes a known number of steps, up to {}", error.what(), kMostUnrolledSteps);
  }
  const bool is_short = steps && steps->is_fixed() && steps->bound() > 0 && steps->bound() <= kMostUnrolledSteps;
  if (is_short && measuring_nodes(body) > measuring && !rolled->first_step_measures()) {
    if (std::optional<Items> results = unrolled()) return *std::move(results);
  }
  return as_items(rolled->run(steps));
}

constexpr Operator kControlFlowOperators[] = {
    with_sequences("If", if_then_else),
    with_sequences("Loop", loop),
    {"Scan", scan, Halves::stored},
};

}  // namespace

std::span<const Operator> control_flow_operators() { return kControlFlowOperators; }

}  // namespace weir::onnx

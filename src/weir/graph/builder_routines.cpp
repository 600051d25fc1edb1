// The builder's scans, branches and calls. A body is built among the other parts, and then cut out as a graph.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "weir/graph/builder.h"
#include "weir/graph/evaluate.h"
#include "weir/graph/routine.h"
#include "weir/ir/verify.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// A loop is counted by running it, at some ten microseconds for each step.
constexpr int64_t kMostCountedSteps = 100000;

std::vector<TensorId> ids_of(const Tensors& tensors) {
  std::vector<TensorId> ids;
  for (const Tensor& tensor : tensors) ids.push_back(tensor.id);
  return ids;
}

// The parts from `first` on that the results need. Their tensors stay in the outer graph: see `closed`.
Graph cut_out(Graph& graph, size_t first, const Tensors& results, const std::vector<Requirement>& requirements = {}) {
  Graph body{std::move(graph.tensors), {graph.parts.begin() + static_cast<ptrdiff_t>(first), graph.parts.end()}};
  for (const Tensor& result : results) body.outputs.push_back({.tensor = result.id});
  // The outer graph may read any constant, so none must count as dead here.
  for (const Tensor& tensor : body.tensors) {
    if (tensor.data) body.outputs.push_back({.tensor = tensor.id});
  }
  body.requirements = requirements;
  body.measures = graph.measures;
  body = without_dead_parts(std::move(body));
  body.outputs.resize(results.size());
  graph.tensors = std::exchange(body.tensors, {});
  return body;
}

// Leaves out the parts that depend on none of these tensors, and so are the same in every step.
Graph varying_with(const Graph& outer, Graph body, const std::vector<TensorId>& parameters) {
  std::set<TensorId> varying(parameters.begin(), parameters.end());
  std::vector<Part> parts;
  for (Part& part : body.parts) {
    if (std::ranges::none_of(inputs_of(outer, part), [&](TensorId input) { return varying.contains(input); })) continue;
    for (const TensorId output : outputs_of(part)) varying.insert(output);
    parts.push_back(std::move(part));
  }
  body.parts = std::move(parts);
  return body;
}

bool is_measure(const Graph& graph, TensorId tensor) {
  return std::ranges::any_of(graph.measures, [&](const auto& measure) { return measure.second == tensor; });
}

bool is_measured_in(const Graph& body, const Expr& e) {
  return std::ranges::any_of(body.parts, [&](const Part& part) {
    const Measure* measure = part.routine ? std::get_if<Measure>(&part.routine->kind) : nullptr;
    return measure != nullptr && uses(e, measure->size.name());
  });
}

// Narrow weights are maps of constants that wait for the rewrites. A body gets its own copy of those that it reads,
// since as operands they would be widened and stored, and its kernels could not pack them.
Graph with_constant_maps(const Graph& outer, Graph body) {
  std::set<TensorId> constants;
  std::vector<Part> parts;
  for (const Part& part : outer.parts) {
    const auto is_known = [&](TensorId input) { return constants.contains(input); };
    if (part.routine || part.reduction || !std::ranges::all_of(inputs_of(outer, part), is_known) ||
        !sizes_of(outer, part).empty())
      continue;
    constants.insert(part.output);
    parts.push_back(part);
  }
  if (parts.empty()) return body;
  std::ranges::copy_if(body.parts, std::back_inserter(parts),
                       [&](const Part& part) { return !constants.contains(part.output); });
  body.parts = std::move(parts);
  body.tensors = outer.tensors;
  body = without_dead_parts(std::move(body));
  body.tensors.clear();
  return body;
}

// Appends the other tensors that the body takes from outside.
void add_captured(const Graph& outer, const Graph& body, std::vector<TensorId>& inputs) {
  std::set<TensorId> known(inputs.begin(), inputs.end());
  const auto capture = [&](TensorId tensor) {
    if (!outer.tensors[tensor].data && !is_measure(outer, tensor) && known.insert(tensor).second)
      inputs.push_back(tensor);
  };
  for (const Part& part : body.parts) {
    for (const TensorId input : inputs_of(outer, part)) capture(input);
    for (const TensorId output : outputs_of(part)) known.insert(output);
  }
  for (const Boundary& output : body.outputs) capture(output.tensor);
}

// Copies only those that it uses, or each subgraph would be as large as all that comes before it.
Graph with_own_tensors(const Graph& outer, Graph body) {
  std::map<TensorId, TensorId> numbers;
  Tensors kept;
  const auto renumber = [&](TensorId& id) {
    const auto [entry, fresh] = numbers.emplace(id, kept.size());
    if (fresh) {
      kept.emplace_back(outer.tensors[id]).id = entry->second;
      if (kept.back().extents.is_fixed()) kept.back().extents = {};
    }
    id = entry->second;
  };
  const auto with_new_number = [&](const Expr& node) {
    if (node.op() != Op::load) return node;
    TensorId id = tensor_of(node);
    renumber(id);
    return kept[id](node.args());
  };
  for (Boundary& input : body.inputs) renumber(input.tensor);
  body.measures.clear();
  for (Part& part : body.parts) {
    if (part.routine) {
      Routine routine = *part.routine;
      std::ranges::for_each(routine.operands, renumber);
      std::ranges::for_each(routine.results, renumber);
      if (const auto* measure = std::get_if<Measure>(&routine.kind))
        body.measures[measure->size.name()] = routine.results[0];
      part = part_for(std::move(routine), part.layers);
      continue;
    }
    if (part.reduction) part.reduction->term = transform(part.reduction->term, with_new_number);
    part.value = transform(part.value, with_new_number);
    renumber(part.output);
  }
  for (Boundary& output : body.outputs) renumber(output.tensor);
  body.tensors = std::move(kept);
  return body;
}

Graph closed(const Graph& outer, Graph body, const std::vector<TensorId>& inputs, const std::string& layer) {
  for (const TensorId input : inputs) body.inputs.push_back({.tensor = input});
  body = with_own_tensors(outer, std::move(body));
  const auto boundary = [&](TensorId id) {
    return Boundary{{layer, body.tensors[id].type, body.tensors[id].shape}, id};
  };
  for (Boundary& input : body.inputs) input = boundary(input.tensor);
  for (const Boundary& output : std::exchange(body.outputs, {})) {
    body.outputs.push_back(boundary(own_tensor(body, output.tensor, layer)));
  }
  return body;
}

Tensor like(const Tensor& model) {
  return {.type = model.type, .shape = model.shape, .quantization = model.quantization, .extents = model.extents};
}

Tensor stack_of(const Tensor& slice, const Extent& steps) {
  Tensor stack = like(slice);
  stack.shape.insert(stack.shape.begin(), steps.bound());
  stack.extents.insert(stack.extents.begin(), steps);
  if (stack.quantization && stack.quantization->scales.size() > 1) ++stack.quantization->axis;
  return stack;
}

Tensor slice_of(const Tensor& sequence, const Extent& steps) {
  if (sequence.rank() == 0 || sequence.extents[0] != steps) {
    fail("a sequence of shape {} does not have {} steps", sequence.extents.text(), steps);
  }
  Tensor slice = like(sequence);
  slice.shape.erase(slice.shape.begin());
  slice.extents.erase(slice.extents.begin());
  if (slice.quantization && slice.quantization->axis > 0) --slice.quantization->axis;
  return slice;
}

void require_alike(const Tensor& x, const Tensor& y, const std::string& what) {
  if (x.type == y.type && x.extents == y.extents) return;
  fail("{} is first {} of shape {} and then {} of shape {}, but its type and shape must stay the same", what,
       numpy_name(x.type), x.extents.text(), numpy_name(y.type), y.extents.text());
}

void require_carried(const Tensors& initial, const Tensors& outputs) {
  if (outputs.size() < initial.size())
    fail("a loop carries {} values, but its body gives {}", initial.size(), outputs.size());
  for (size_t k = 0; k < initial.size(); ++k)
    require_alike(initial[k], outputs[k], fmt::format("the loop's carried value {}", k));
}

// One step needs no loop, and so its parts can fuse with their neighbours.
Tensors single_step(Builder& b, const Tensors& initial, const Tensors& sequences, const Builder::Step& step) {
  const auto moved = [&](const Tensor& form, const Builder::Element& element) {
    Tensor tensor = b.map(form.extents, element);
    tensor.quantization = form.quantization;
    return tensor;
  };
  Tensors slices;
  for (const Tensor& sequence : sequences) {
    slices.push_back(moved(slice_of(sequence, 1), [&](Index i) {
      i.insert(i.begin(), 0);
      return sequence(i);
    }));
  }
  Tensors results = step(initial, slices);
  require_carried(initial, results);
  for (size_t k = initial.size(); k < results.size(); ++k) {
    results[k] = moved(stack_of(results[k], 1), [&](const Index& i) { return results[k]({i.begin() + 1, i.end()}); });
  }
  return results;
}

// Nothing of such a loop's body may run, not even the parts that are the same in every step.
Tensors without_steps(Builder& b, const Tensors& initial, Tensors results) {
  std::ranges::copy(initial, results.begin());
  for (size_t k = initial.size(); k < results.size(); ++k)
    results[k] = b.map(results[k].extents, [&](const Index&) { return integer(results[k].type, 0); });
  return results;
}

// What calls a C function or has sizes of its own cannot run in the compiler, even on constants.
bool waits_for_run(const Graph& graph);

bool waits_for_run(const Routine& routine) {
  if (!routine.sizes.empty() || std::holds_alternative<Measure>(routine.kind)) return true;
  if (const auto* function = std::get_if<Function>(&routine.kind)) return function->external;
  return std::ranges::any_of(subgraphs_of(routine), [](const Graph* graph) { return waits_for_run(*graph); });
}

bool waits_for_run(const Graph& graph) {
  return std::ranges::any_of(graph.parts, [&](const Part& part) {
    return (part.routine && waits_for_run(*part.routine)) || !sizes_of(graph, part).empty();
  });
}

void verify_call(Function function) {
  std::vector<Expr> sizes;
  walk(function.body, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { add_sizes(e, sizes); }); });
  for (const Expr& size : sizes) function.parameters.emplace_back(ScalarParameter{size.name()});
  verify({.functions = {function, {function.name + "_caller"}}});  // A module's last function cannot be external.
}

// Runs a body whose output k is its input k in the next step, for as long as the first is true.
int64_t steps_taken(Graph body, std::vector<Array> values, int64_t limit, Allowance& allowance) {
  const Expense each = expense_of(body);
  int64_t steps = 0;
  for (; steps < limit && values[0].at(0).integer != 0; ++steps) {
    if (steps == kMostCountedSteps) fail("the loop does not end within {} steps", steps);
    allowance.spend({each.steps, steps == 0 ? each.bytes : 0});
    for (size_t k = 0; k < values.size(); ++k) body.tensors[body.inputs[k].tensor].data = values[k];
    evaluate_parts(body);
    for (size_t k = 0; k < values.size(); ++k)
      values[k] = body.tensors[body.outputs[k].tensor].data.value_or(values[k]);
  }
  return steps;
}

}  // namespace

class Builder::Nested {
 public:
  explicit Nested(Builder& b, int sides = 0)
      : b_(b), outer_(std::exchange(b.graph_.requirements, {})), measured_(b.sizes_.measured), sides_(sides) {
    b_.sizes_.sides += sides_;
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() {
    b_.graph_.requirements = std::move(outer_);
    b_.sizes_.measured = std::move(measured_);
    b_.sizes_.sides -= sides_;
  }

 private:
  Builder& b_;
  std::vector<Requirement> outer_;
  std::vector<std::pair<Expr, Extent>> measured_;
  int sides_;
};

Tensors Builder::scan(const Extent& steps, const Tensors& initial, const Tensors& sequences, const Step& step) {
  if (steps.least() < 0 || steps.bound() >= kEndless) fail("a loop cannot have {} steps", steps);
  if (steps == 1) return single_step(*this, initial, sequences, step);
  Scan scan{.steps = steps.bound()};
  if (!steps.is_fixed()) scan.count = steps.expr();
  return repeat(std::move(scan), initial, sequences, step);
}

Tensors Builder::loop(int64_t limit, const Tensors& initial, size_t condition, const Step& step) {
  return repeat({.steps = std::min(limit, kEndless), .condition = condition}, initial, {}, step);
}

Tensors Builder::repeat(Scan scan, const Tensors& initial, const Tensors& sequences, const Step& step) {
  const Extent steps = scan.count ? Extent(*scan.count) : Extent(scan.steps);
  Tensors carried;
  Tensors slices;
  for (const Tensor& value : initial) carried.push_back(add_tensor(graph_, like(value)));
  for (const Tensor& sequence : sequences) slices.push_back(add_tensor(graph_, slice_of(sequence, steps)));
  const size_t first = graph_.parts.size();
  std::vector<TensorId> inputs = ids_of(carried);
  std::vector<TensorId> operands = ids_of(as_typed(initial));
  for (size_t k = 0; k < slices.size(); ++k) {
    inputs.push_back(slices[k].id);
    operands.push_back(as_typed(sequences[k]).id);
  }
  Tensors results;
  {
    const Nested nested(*this);
    results = as_typed(step(carried, slices));
    require_carried(initial, results);
    scan.body = varying_with(graph_, cut_out(graph_, first, results, graph_.requirements), inputs);
  }
  for (size_t k = initial.size(); k < results.size(); ++k) {
    for (const Extent& extent : results[k].extents) {
      if (is_measured_in(scan.body, extent)) fail("the slices that it stacks differ in size from step to step");
    }
    results[k] = stack_of(results[k], steps);
  }
  if (steps == 0) return without_steps(*this, initial, std::move(results));
  // What is the same in every step is computed before the loop, so it must be checked before it too.
  std::erase_if(scan.body.requirements, [&](const Requirement& requirement) {
    if (is_measured_in(scan.body, requirement.condition)) return false;
    graph_.requirements.push_back(requirement);
    return true;
  });
  scan.body = with_constant_maps(graph_, std::move(scan.body));
  add_captured(graph_, scan.body, inputs);
  operands.insert(operands.end(), inputs.begin() + std::ssize(operands), inputs.end());
  scan.body = closed(graph_, std::move(scan.body), inputs, layer_);
  scan.carried = initial.size();
  scan.sequences = sequences.size();
  return add({std::move(scan), operands}, results);
}

std::optional<int64_t> Builder::count_steps(int64_t limit, const Tensors& initial, size_t condition, const Step& step) {
  Tensors carried;
  for (const Tensor& value : initial) carried.push_back(add_tensor(graph_, like(value)));
  const size_t first = graph_.parts.size();
  const Nested nested(*this);
  const Tensors results = as_typed(step(carried, {}));
  require_carried(initial, results);

  // The carried values that the condition depends on, found one after another.
  std::vector<TensorId> inputs{carried[condition].id};
  std::vector<Array> values;
  Tensors outputs;
  while (values.size() < inputs.size()) {
    const auto k =
        static_cast<size_t>(std::ranges::find(carried, inputs[values.size()], &Tensor::id) - carried.begin());
    if (k == carried.size() || !initial[k].data) return std::nullopt;
    values.push_back(as_typed(initial[k]).data.value());
    outputs.push_back(results[k]);
    add_captured(graph_, cut_out(graph_, first, outputs), inputs);
  }
  if (outputs[0].data && outputs[0].data == values[0]) return values[0].at(0).integer != 0 ? limit : 0;
  Graph body = closed(graph_, cut_out(graph_, first, outputs), inputs, layer_);
  if (waits_for_run(body)) return std::nullopt;
  return steps_taken(std::move(body), values, limit, allowance_);
}

Tensors Builder::branch(const Tensor& condition, const Side& then, const Side& otherwise) {
  if (condition.type != Scalar::boolean || condition.extents.product() != 1) {
    fail("the condition must be one bool, and not {} of shape {}", numpy_name(condition.type),
         condition.extents.text());
  }
  if (condition.data) return condition.data->at(0).integer != 0 ? then() : otherwise();
  std::vector<TensorId> inputs;
  const auto build = [&](const Side& side, Tensors& results) {
    const size_t first = graph_.parts.size();
    const Nested nested(*this, 1);
    results = as_typed(side());
    Graph body = with_constant_maps(graph_, cut_out(graph_, first, results, graph_.requirements));
    add_captured(graph_, body, inputs);
    return body;
  };
  Tensors results;
  Tensors others;
  Branch sides{build(then, results), build(otherwise, others)};
  if (results.size() != others.size()) fail("the branches give {} and {} results", results.size(), others.size());
  for (size_t k = 0; k < results.size(); ++k) {
    require_alike(results[k], others[k], fmt::format("result {} of the branches", k));
    if (results[k].quantization != others[k].quantization) fail("the branches quantize result {} differently", k);
  }
  sides = {closed(graph_, std::move(sides.then), inputs, layer_),
           closed(graph_, std::move(sides.otherwise), inputs, layer_)};
  inputs.insert(inputs.begin(), condition.id);
  return add({std::move(sides), inputs}, results);
}

Tensors Builder::call(const Function& function, const Tensors& operands) {
  ensure(function.parameters.size() > operands.size(), "a function has a buffer for each operand, and a result");
  Routine routine{function};
  auto& bounded = std::get<Function>(routine.kind);
  Tensors results;
  for (size_t k = 0; k < bounded.parameters.size(); ++k) {
    auto& buffer = std::get<Buffer>(bounded.parameters[k]);
    Extents extents;
    for (Expr& extent : buffer.shape) extent = extents.emplace_back(extent).bound();
    if (k >= operands.size()) {
      results.push_back({.type = buffer.type.scalar, .shape = extents.bounds(), .extents = extents});
      continue;
    }
    const Tensor& operand = operands[k];
    agree(operand.extents.product(), extents.product(),
          fmt::format("an operand of shape {} must suit the shape {}", operand.extents.text(), extents.text()));
    ensure(buffer.read_only && buffer.type == operand.type, "an operand suits its buffer");
    const auto moved = [&](const Index& i) { return operand(index_before_reshape(operand.extents, extents, i)); };
    const bool lies_alike = operand.extents == extents || (operand.extents.is_fixed() && extents.is_fixed());
    routine.operands.push_back(as_typed(lies_alike ? operand : map(extents, moved)).id);
  }
  verify_call(bounded);
  return add(std::move(routine), results);
}

Tensors Builder::add(Routine routine, Tensors results) {
  if (results.empty()) return results;
  for (TensorId& operand : routine.operands) {
    const Tensor tensor = graph_.tensors[operand];
    if (bytes_of(tensor) == 0) operand = constant(Array(tensor.type, tensor.shape, {})).id;
  }
  for (Tensor& result : results) {
    result = add_tensor(graph_, like(result));
    routine.results.push_back(result.id);
  }
  Part part = part_for(std::move(routine), layer_.empty() ? std::vector<std::string>() : std::vector{layer_});
  const bool foldable =
      inputs_of(graph_, part).empty() && sizes_of(graph_, part).empty() && !waits_for_run(*part.routine);
  if (foldable && allowance_.covers(expense_of(graph_, part))) {
    allowance_.spend(expense_of(graph_, part));
    const std::vector<Array> values = evaluate(graph_, *part.routine);
    for (size_t k = 0; k < values.size(); ++k) results[k].data = graph_.tensors[results[k].id].data = values[k];
  } else {
    graph_.parts.push_back(std::move(part));
  }
  for (Tensor& result : results) {
    if (element_count(result.shape) == 0)
      result = map(result.extents, [&](const Index&) { return integer(result.type, 0); });
  }
  return results;
}

}  // namespace weir

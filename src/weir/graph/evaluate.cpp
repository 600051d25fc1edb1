#include "weir/graph/evaluate.h"

#include "weir/graph/routine.h"
#include "weir/graph/state.h"
#include "weir/interpreter/interpreter.h"
#include "weir/interpreter/tabulate.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// By the names under which the expression loads them.
void add_arrays(const Graph& graph, const Expr& e, std::map<std::string, const Array*>& arrays) {
  if (!e.reads_data()) return;
  for (const Expr& arg : e.args()) add_arrays(graph, arg, arrays);
  if (e.op() != Op::load) return;
  const std::optional<Array>& data = graph.tensors[tensor_of(e)].data;
  if (!data) throw std::logic_error("internal error: a tensor is evaluated before its inputs");
  arrays.emplace(e.name(), &*data);
}

using ArrayList = std::vector<Array>;

ArrayList results_of(const Scan& scan, const ArrayList& operands, const Tensors& results) {
  ArrayList inputs = operands;
  std::vector<std::vector<std::byte>> stacks(results.size());
  for (int64_t step = 0; step < scan.steps; ++step) {
    if (scan.condition && inputs[*scan.condition].at(0).integer == 0) break;
    for (size_t k = scan.carried; k < scan.carried + scan.sequences; ++k) {
      const Port& port = scan.body.inputs[k].port;
      const std::span<const std::byte> slice = operands[k].bytes().subspan(step * bytes_of(port), bytes_of(port));
      inputs[k] = Array(port.type, port.shape, {slice.begin(), slice.end()});
    }
    const ArrayList outputs = evaluate(scan.body, inputs);
    std::copy_n(outputs.begin(), scan.carried, inputs.begin());
    for (size_t k = scan.carried; k < outputs.size(); ++k) {
      stacks[k].insert(stacks[k].end(), outputs[k].bytes().begin(), outputs[k].bytes().end());
    }
  }
  ArrayList arrays;
  for (size_t k = 0; k < results.size(); ++k) {
    if (k >= scan.carried) stacks[k].resize(bytes_of(results[k]));
    arrays.push_back(k < scan.carried ? inputs[k] : Array(results[k].type, results[k].shape, std::move(stacks[k])));
  }
  return arrays;
}

ArrayList results_of(const Branch& branch, const ArrayList& operands, const Tensors& /*results*/) {
  return evaluate(operands[0].at(0).integer != 0 ? branch.then : branch.otherwise,
                  {operands.begin() + 1, operands.end()});
}

ArrayList results_of(const Function& function, const ArrayList& operands, const Tensors& results) {
  std::vector<Storage> arguments(operands.begin(), operands.end());
  for (const Tensor& result : results) {
    // A result that is only scratch need not be written in full.
    arguments.emplace_back(
        result.data.value_or(Array(result.type, result.shape, std::vector<std::byte>(bytes_of(result)))));
  }
  interpret({.functions = {function}}, arguments);
  ArrayList arrays;
  for (const Tensor& result : results) {
    arrays.push_back(arguments[operands.size() + arrays.size()].read(0, result.type, result.shape));
  }
  return arrays;
}

ArrayList results_of(const Measure& /*measure*/, const ArrayList& /*operands*/, const Tensors& /*results*/) {
  throw std::logic_error("internal error: only a graph of fixed shapes is evaluated");
}

// An empty tensor has no part to compute it.
Array value_of(const Tensor& tensor) { return tensor.data ? *tensor.data : Array(tensor.type, tensor.shape, {}); }

}  // namespace

std::vector<Array> evaluate(const Graph& graph, const Routine& routine) {
  ArrayList operands;
  Tensors results;
  for (const TensorId operand : routine.operands) operands.push_back(value_of(graph.tensors[operand]));
  for (const TensorId result : routine.results) results.emplace_back(graph.tensors[result]).data.reset();
  if (routine.updates) {
    results.front().data = operands.front();
    operands.erase(operands.begin());
  }
  ArrayList arrays = std::visit([&](const auto& kind) { return results_of(kind, operands, results); }, routine.kind);
  for (size_t k = 0; k < arrays.size(); ++k) arrays[k] = arrays[k].reshaped(results[k].shape);
  return arrays;
}

Array evaluate(const Graph& graph, const Part& part) {
  return evaluate(graph, output_axes(graph, part), part.value, part.reduction);
}

Array evaluate(const Graph& graph, const std::vector<Axis>& axes, const Expr& e,
               const std::optional<Reduction>& reduction) {
  std::map<std::string, const Array*> arrays;
  add_arrays(graph, e, arrays);
  if (reduction) add_arrays(graph, reduction->term, arrays);
  const auto array_named = [&](const std::string& name) -> const Array& { return *arrays.at(name); };
  return tabulate(axes, e, array_named, reduction);
}

void evaluate_parts(Graph& graph) {
  for (const Part& part : graph.parts) {
    const ArrayList arrays = part.routine ? evaluate(graph, *part.routine) : ArrayList{evaluate(graph, part)};
    for (size_t k = 0; k < arrays.size(); ++k) graph.tensors[outputs_of(part)[k]].data = arrays[k];
  }
}

std::vector<Array> evaluate(Graph graph, const std::vector<Array>& inputs) {
  ensure(inputs.size() == graph.inputs.size(), "there is an array for each input");
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& tensor = graph.tensors[graph.inputs[i].tensor];
    tensor.data = inputs[i].reshaped(tensor.shape);
  }
  for (const State& state : graph.states) graph.tensors[state.before].data = initial_value(graph, state);
  evaluate_parts(graph);
  std::vector<Array> outputs;
  for (const auto& [port, tensor] : graph.outputs)
    outputs.push_back(value_of(graph.tensors[tensor]).reshaped(port.shape));
  for (const State& state : graph.states) {
    outputs.push_back(value_of(graph.tensors[state.after]).reshaped(initial_value(graph, state).shape()));
  }
  return outputs;
}

}  // namespace weir

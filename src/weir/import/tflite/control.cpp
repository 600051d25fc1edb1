// TFLite's operators that run subgraphs, and its resource variables.
#include "weir/import/tflite/lists.h"
#include "weir/import/tflite/loop.h"
#include "weir/import/tflite/model.h"
#include "weir/import/tflite/nested.h"
#include "weir/ops/branch.h"
#include "weir/support/error.h"

namespace weir::tflite {
namespace {

Tensors inputs_from(Node& node, size_t first) {
  Tensors inputs;
  while (node.has_input(first + inputs.size())) inputs.push_back(node.input(first + inputs.size()));
  return inputs;
}

template <typename Options>
const Options& required(const Options* options) {
  if (options == nullptr) fail("its options are missing");
  return *options;
}

// A list that stays blank on one side takes the items that it has on the other.
Tensors side_of_branch(Node& node, int32_t own, int32_t other, const Tensors& inputs) {
  const schema::SubgraphT& graph = subgraph_at(node.context.model, own);
  Tensors results = build_inside(node, own, inputs);
  std::optional<Tensors> forms;
  for (size_t k = 0; k < results.size() && !node.input(0).data; ++k) {
    if (!is_list(graph, graph.outputs[k]) || !is_blank(results[k])) continue;
    if (!forms) forms = forms_given_by(node, other, inputs);
    if (k < forms->size()) results[k] = with_items_like(node.builder, results[k], (*forms)[k]);
  }
  return results;
}

Tensors branch(Node& node) {
  const schema::IfOptionsT& options = required(node.stored.options.AsIfOptions());
  const CarriedVariables variables(node, {options.then_subgraph, options.else_subgraph});
  const Tensors before = variables.appended_to(inputs_from(node, 1));
  const auto side = [&](int32_t own, int32_t other) {
    return [&, own, other] {
      return variables.appended_to(side_of_branch(node, own, other, variables.taken_from(before)));
    };
  };
  return variables.taken_from(ops::branch(node.builder, node.input(0),
                                          side(options.then_subgraph, options.else_subgraph),
                                          side(options.else_subgraph, options.then_subgraph)));
}

Tensors loop(Node& node) {
  return build_loop(node, required(node.stored.options.AsWhileOptions()), inputs_from(node, 0));
}

// An operator that brings its own definition.
Tensors composite(Node& node) {
  const int32_t subgraph = required(node.stored.more_options.AsCompositeOptions()).subgraph;
  return build_subgraph(node.builder, node.context, subgraph, inputs_from(node, 0));
}

Tensors call_once(Node& node) {
  const int32_t subgraph = required(node.stored.options.AsCallOnceOptions()).subgraph;
  if (!node.context.called_once.insert(subgraph).second) return {};
  if (node.context.variables.in_control_flow) fail("it is not supported inside a loop or a branch");
  node.context.variables.initialize(node.builder, [&] { build_subgraph(node.builder, node.context, subgraph, {}); });
  return {};
}

Tensors variable_handle(Node& node) {
  return {node.context.variables.handle(node.builder, required(node.stored.options.AsVarHandleOptions()))};
}

Tensors read_variable(Node& node) {
  return {node.context.variables.read(node.builder, node.input(0), node.declared_output())};
}

Tensors assign_variable(Node& node) {
  node.context.variables.assign(node.input(0), node.input(1));
  return {};
}

constexpr Operator kControlOperators[] = {
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", call_once},
    {"IF", branch},
    {"READ_VARIABLE", read_variable},
    {"STABLEHLO_COMPOSITE", composite},
    {"VAR_HANDLE", variable_handle},
    {"WHILE", loop},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace weir::tflite

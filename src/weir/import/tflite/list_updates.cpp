#include "weir/import/tflite/list_updates.h"

#include "weir/import/tflite/matcher.h"
#include "weir/import/tflite/model.h"
#include "weir/import/tflite/tensors.h"

namespace weir::tflite {
namespace {

using schema::Builtin;

struct ListMatcher : Matcher {
  // The scalar i of a tensor that is [i, rest, rest, ...].
  std::optional<int32_t> leading_scalar(int32_t tensor, int64_t rest) const {
    const int32_t* pieces = operands(tensor, Builtin::CONCATENATION, 2);
    if (pieces != nullptr && holds_only(pieces[1], rest)) tensor = pieces[0];
    const int32_t* scalar = operands(tensor, Builtin::RESHAPE, 2);
    if (scalar == nullptr) scalar = operands(tensor, Builtin::EXPAND_DIMS, 2);
    if (scalar == nullptr || !entry(graph.tensors, scalar[0], "tensor").shape.empty()) return std::nullopt;
    return scalar[0];
  }

  // The list, the item, and i.
  std::optional<std::vector<int32_t>> update_in(const schema::OperatorT& node) const {
    if (!is_builtin(model, node, Builtin::CONCATENATION) || node.inputs.size() != 3) return std::nullopt;
    const schema::ConcatenationOptionsT* options = node.options.AsConcatenationOptions();
    if (options != nullptr && (options->axis != 0 || options->activation != schema::Activation::NONE)) {
      return std::nullopt;
    }
    const int32_t* front = operands(node.inputs[0], Builtin::SLICE, 3);
    const int32_t* back = operands(node.inputs[2], Builtin::SLICE, 3);
    if (front == nullptr || back == nullptr || front[0] != back[0]) return std::nullopt;
    const std::vector<int32_t>& item = entry(graph.tensors, node.inputs[1], "tensor").shape;
    if (item.empty() || item[0] != 1 || !holds_only(front[1], 0) || !holds_only(back[2], -1)) return std::nullopt;
    const std::optional<int32_t> next = leading_scalar(back[1], 0);
    const std::optional<int32_t> position = leading_scalar(front[2], -1);
    if (!next || !position || !is_successor(*next, *position)) return std::nullopt;
    return std::vector{front[0], node.inputs[1], *position};
  }
};

}  // namespace

void mend_list_updates(schema::ModelT& model, schema::SubgraphT& graph, const Array& file) {
  std::set<int32_t> unread;
  for (const auto& node : graph.operators) {
    const std::optional<std::vector<int32_t>> inputs = ListMatcher{{model, graph, file}}.update_in(*node);
    if (!inputs) continue;
    unread.insert({node->inputs[0], node->inputs[2]});
    node->inputs = *inputs;
    node->code_index = static_cast<uint32_t>(model.codes.size());
    model.codes.push_back(std::make_unique<schema::OperatorCodeT>());
    model.codes.back()->code = Builtin::DYNAMIC_UPDATE_SLICE;
  }
  for (const int32_t output : graph.outputs) unread.erase(output);
  for (const auto& node : graph.operators) {
    for (const int32_t input : node->inputs) unread.erase(input);
  }
  std::erase_if(graph.operators,
                [&](const auto& node) { return node->outputs.size() == 1 && unread.contains(node->outputs[0]); });
}

}  // namespace weir::tflite

#include "weir/import/tflite/matcher.h"

#include <algorithm>

#include "weir/import/tflite/model.h"
#include "weir/import/tflite/tensors.h"

namespace weir::tflite {

const schema::OperatorT* Matcher::writer(int32_t tensor) const {
  for (const auto& node : graph.operators) {
    if (node->outputs.size() == 1 && node->outputs[0] == tensor) return node.get();
  }
  return nullptr;
}

const int32_t* Matcher::operands(int32_t tensor, schema::Builtin builtin, size_t count) const {
  const schema::OperatorT* node = writer(tensor);
  const bool suits = node != nullptr && node->inputs.size() == count && is_builtin(model, *node, builtin);
  return suits ? node->inputs.data() : nullptr;
}

int64_t Matcher::uses(int32_t tensor) const {
  int64_t count = std::ranges::count(graph.outputs, tensor);
  for (const auto& node : graph.operators) count += std::ranges::count(node->inputs, tensor);
  return count;
}

std::vector<int64_t> Matcher::integers(int32_t tensor) const {
  const schema::TensorT& stored = entry(graph.tensors, tensor, "tensor");
  if (stored.type != schema::TensorType::INT32 || entry(model.buffers, stored.buffer, "buffer").size == 0) return {};
  return constant_data(stored, model, file).integers();
}

bool Matcher::holds_only(int32_t tensor, int64_t value) const {
  const std::vector<int64_t> values = integers(tensor);
  return !values.empty() && std::ranges::count(values, value) == std::ssize(values);
}

bool Matcher::is_successor(int32_t next, int32_t tensor) const {
  const int32_t* terms = operands(next, schema::Builtin::ADD, 2);
  if (terms == nullptr || terms[0] != tensor || !holds_only(terms[1], 1)) return false;
  const schema::AddOptionsT* options = writer(next)->options.AsAddOptions();
  return options == nullptr || options->activation == schema::Activation::NONE;
}

}  // namespace weir::tflite

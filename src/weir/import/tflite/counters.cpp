#include "weir/import/tflite/counters.h"

#include <algorithm>

#include "weir/import/tflite/lists.h"
#include "weir/import/tflite/model.h"
#include "weir/import/tflite/tensors.h"

namespace weir::tflite {
namespace {

using schema::Builtin;

// The converter puts a CAST that changes nothing after some lists, to forget their shapes.
int32_t before_idle_cast(const Matcher& subgraph, int32_t tensor) {
  const auto type_of = [&](int32_t index) { return entry(subgraph.graph.tensors, index, "tensor").type; };
  const int32_t* source = subgraph.operands(tensor, Builtin::CAST, 1);
  const bool idle = source != nullptr && type_of(*source) == type_of(tensor) && subgraph.uses(tensor) == 1;
  return idle ? *source : tensor;
}

size_t position_among_inputs(const Matcher& subgraph, int32_t tensor) {
  return static_cast<size_t>(std::ranges::find(subgraph.graph.inputs, tensor) - subgraph.graph.inputs.begin());
}

}  // namespace

Counters::Counters(Builder& b, const Context& context, const schema::WhileOptionsT& loop, Tensors initial)
    : b_(b),
      condition_{context.model, subgraph_at(context.model, loop.condition), context.file},
      body_{context.model, subgraph_at(context.model, loop.body), context.file},
      initial_(std::move(initial)) {
  if (condition_.graph.outputs.size() != 1 || condition_.graph.inputs.size() != initial_.size() ||
      body_.graph.inputs.size() != initial_.size() || body_.graph.outputs.size() != initial_.size()) {
    fail("its subgraphs do not suit {} values", initial_.size());
  }
}

bool Counters::hands_on(size_t k) const { return body_.graph.inputs[k] == body_.graph.outputs[k]; }

std::optional<Extent> Counters::steps() const {
  constexpr size_t kMostTests = 16;  // The nodes of a damaged file may form a circle.
  size_t tests_left = kMostTests;
  return steps_while(condition_.graph.outputs[0], tests_left);
}

bool Counters::fills_in_order(size_t k) const {
  const int32_t filled = before_idle_cast(body_, body_.graph.outputs[k]);
  const schema::OperatorT* node = body_.writer(filled);
  const std::optional<int32_t> position = node != nullptr ? position_written(body_, *node) : std::nullopt;
  return position && node->inputs[0] == body_.graph.inputs[k] && body_.uses(node->inputs[0]) == 1 &&
         body_.uses(filled) == 1 && condition_.uses(condition_.graph.inputs[k]) == 0 &&
         start_of_counter(body_, *position) == Extent(0);
}

std::optional<Extent> Counters::steps_while(int32_t truth, size_t& tests_left) const {
  if (tests_left == 0) return std::nullopt;
  --tests_left;
  if (const int32_t* both = condition_.operands(truth, Builtin::LOGICAL_AND, 2)) {
    const std::optional<Extent> first = steps_while(both[0], tests_left);
    const std::optional<Extent> second = steps_while(both[1], tests_left);
    return first && second ? std::optional(min(*first, *second)) : std::nullopt;
  }
  const int32_t* sides = condition_.operands(truth, Builtin::LESS, 2);
  if (sides == nullptr) return std::nullopt;
  const std::optional<Extent> start = start_of_counter(condition_, sides[0]);
  const std::optional<Extent> limit = limit_in_condition(sides[1]);
  return start && limit ? std::optional(max(*limit - *start, 0)) : std::nullopt;
}

std::optional<Extent> Counters::first_value(size_t k) const {
  const Tensor& value = initial_[k];
  if (value.type != Scalar::i32 || value.extents.product() != 1 || !b_.follows_from_sizes(value)) return std::nullopt;
  return b_.as_extents(value)[0];
}

std::optional<Extent> Counters::start_of_counter(const Matcher& subgraph, int32_t tensor) const {
  const size_t k = position_among_inputs(subgraph, tensor);
  const bool counts = k < initial_.size() && body_.is_successor(body_.graph.outputs[k], body_.graph.inputs[k]);
  return counts ? first_value(k) : std::nullopt;
}

std::optional<Extent> Counters::limit_in_condition(int32_t tensor) const {
  const size_t k = position_among_inputs(condition_, tensor);
  if (k < initial_.size()) return hands_on(k) ? first_value(k) : std::nullopt;
  const std::vector<int64_t> values = condition_.integers(tensor);
  return values.size() == 1 ? std::optional<Extent>(values[0]) : std::nullopt;
}

}  // namespace weir::tflite

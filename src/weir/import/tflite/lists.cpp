#include "weir/import/tflite/lists.h"

#include <algorithm>

#include "weir/import/tflite/model.h"
#include "weir/import/tflite/tensors.h"
#include "weir/ops/checks.h"
#include "weir/ops/dynamic_slice.h"
#include "weir/ops/elementwise.h"
#include "weir/ops/gather.h"
#include "weir/ops/rearrange.h"

namespace weir::tflite {
namespace {

Tensor zero_items(Builder& b, const Extent& length, Extents item, Scalar type) {
  item.insert(item.begin(), length);
  return ops::filled(b, item, integer(type, 0));
}

const Tensor& list_input(Node& node) {
  ops::require_rank_at_least(node.input(0), 1, "the list");
  return node.input(0);
}

// Items that were never written are zeros. The node's input `k` has their shape, or -1 for what is unknown.
Tensor items_to_read(Node& node, size_t k) {
  const Tensor& list = list_input(node);
  const Tensor& shape = node.input(k);
  if (!is_blank(list)) return list;
  const Extents item = node.builder.as_extents(shape);
  if (std::ranges::any_of(item, [](const Extent& extent) { return extent.least() < 0; }))
    fail("it reads a list before anything tells the shape of its items");
  return zero_items(node.builder, list.extents[0], item, node.output_type());
}

Tensors reserve_list(Node& node) {
  ops::require_integer(node.input(0), "the items' shape");
  return {zero_items(node.builder, node.extent_input(1), {0}, Scalar::f32)};
}

Tensors list_from_tensor(Node& node) {
  ops::require_integer(node.input(1), "the items' shape");
  return {list_input(node)};
}

Tensors stack_list(Node& node) { return {items_to_read(node, 1)}; }
Tensors get_items(Node& node) { return {ops::gather(node.builder, items_to_read(node, 2), 0, node.input(1))}; }

Tensors list_length(Node& node) {
  return {ops::reshape(node.builder, node.builder.as_tensor({list_input(node).extents[0]}, Scalar::i32), {})};
}

// The second result is the length of each item.
Tensors join_items(Node& node) {
  Builder& b = node.builder;
  const Tensor list = items_to_read(node, 1);
  ops::require_rank_at_least(list, 2, "the stack of the items");
  ops::require_integer(node.input(2), "the items' lengths");
  Extents joined(list.extents.begin() + 1, list.extents.end());
  joined[0] = joined[0] * list.extents[0];
  return {ops::reshape(b, list, joined), ops::filled(b, {list.extents[0]}, cast(Scalar::i64, list.extents[1]))};
}

// A Flex operator's options hold its NodeDef. In that protocol buffer, these bytes follow the name of a true attribute.
bool has_flag(const Node& node, const std::string& name) {
  const std::string options(node.stored.custom_options.begin(), node.stored.custom_options.end());
  return options.find(name + "\x12\x02\x28\x01") != std::string::npos;
}

Tensors set_item(Node& node) {
  Builder& b = node.builder;
  if (has_flag(node, "resize_if_index_out_of_bounds"))
    fail("a list that grows is not supported; give its TensorArray a size in place of dynamic_size");
  const Tensor row = ops::unsqueeze(b, node.input(2), {0});
  return {with_row(b, with_items_like(b, list_input(node), row), node.input(1), row)};
}

constexpr Operator kListOperators[] = {
    {"FlexTensorListConcatV2", join_items}, {"FlexTensorListFromTensor", list_from_tensor},
    {"FlexTensorListGather", get_items},    {"FlexTensorListGetItem", get_items},
    {"FlexTensorListLength", list_length},  {"FlexTensorListReserve", reserve_list},
    {"FlexTensorListSetItem", set_item},    {"FlexTensorListStack", stack_list},
};

}  // namespace

bool is_list(const schema::SubgraphT& graph, int32_t tensor) {
  return entry(graph.tensors, tensor, "tensor").type == schema::TensorType::VARIANT;
}

bool is_blank(const Tensor& list) { return list.rank() == 2 && list.extents[1] == 0; }

Tensor with_items_like(Builder& b, const Tensor& list, const Tensor& form) {
  if (!is_blank(list)) return list;
  ops::require_rank_at_least(form, 1, "a list");
  return zero_items(b, list.extents[0], {form.extents.begin() + 1, form.extents.end()}, form.type);
}

Tensor with_row(Builder& b, const Tensor& list, const Tensor& position, const Tensor& row) {
  ops::require_rank_at_least(list, 1, "the list");
  ops::require_same_type(list, row);
  Extents one = list.extents;
  one[0] = 1;
  Tensor item = ops::conformed(b, row, one, "the new item, as a list of one,");
  if (list.extents[0] == 1) return item;
  const Expr place = ops::only_element(position);
  const Tensor corner = b.map({list.rank()}, [&](const Index& i) { return select(equal(i[0], 0), place, 0); });
  return ops::dynamic_update(b, list, item, corner);
}

std::optional<int32_t> position_written(const Matcher& subgraph, const schema::OperatorT& node) {
  if (node.inputs.size() != 3) return std::nullopt;
  const Operator* op = find_operator(subgraph.model, node);
  if (op != nullptr && op->build == set_item) return node.inputs[1];
  const bool mended = is_builtin(subgraph.model, node, schema::Builtin::DYNAMIC_UPDATE_SLICE) &&
                      entry(subgraph.graph.tensors, node.inputs[2], "tensor").shape.empty();
  return mended ? std::optional(node.inputs[2]) : std::nullopt;
}

std::span<const Operator> list_operators() { return kListOperators; }

}  // namespace weir::tflite

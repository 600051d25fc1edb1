// TensorFlow's tensor lists, which stay Flex operators if the converter does not know their items' shapes. A list is
// held as the stack of its items. Before the first is written, nothing tells their shape: the list is then blank, and
// is held as a stack of empty items.
#pragma once

#include "weir/import/tflite/matcher.h"
#include "weir/import/tflite/node.h"

namespace weir::tflite {

bool is_list(const schema::SubgraphT& graph, int32_t tensor);
bool is_blank(const Tensor& list);

// A blank list as zeros, with the items of `form`. Any other stays as it is.
Tensor with_items_like(Builder& b, const Tensor& list, const Tensor& form);

// The list with one item replaced. `row` is a list of only that item, and `position` is a scalar.
Tensor with_row(Builder& b, const Tensor& list, const Tensor& position, const Tensor& row);

// The tensor that says where, if the node writes one item of the list that is its first input.
std::optional<int32_t> position_written(const Matcher& subgraph, const schema::OperatorT& node);

}  // namespace weir::tflite

// All the operator tables as one, and what is done for every operator alike.
#pragma once

#include "weir/import/catalog.h"
#include "weir/import/onnx/model.h"

namespace weir::onnx {

using OptionalTensors = std::vector<std::optional<Tensor>>;

inline constexpr int64_t kOldestOpset = 7;  // Before it, broadcasting had other rules.
inline constexpr int64_t kNewestOpset = 29;

std::span<const OperatorTable<Operator>> operator_tables();

bool has_operator(std::string_view op);

// Throws Error for an input or attribute that the operator did not ask for.
Items build_node(Builder& builder, const StoredNode& stored, OptionalItems inputs, Attributes attributes, int64_t opset,
                 const ImportOptions& options, ops::Noise& noise);

// The first result of an operator of the tables, for a node that is made of others.
Tensor standard_operator(Node& node, const std::string& op, const OptionalTensors& inputs, Attributes attributes = {},
                         int64_t opset = kNewestOpset);

}  // namespace weir::onnx

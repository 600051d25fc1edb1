// What can be told from a model's file without building anything. Each function throws Error for an index that leads
// nowhere.
#pragma once

#include <set>

#include "weir/import/catalog.h"
#include "weir/import/tflite/node.h"
#include "weir/import/user_kernels.h"

namespace weir::tflite {

const schema::SubgraphT& subgraph_at(const schema::ModelT& model, int64_t index);

// The builtin's, or "custom operator " and its own.
std::string operator_name(const schema::ModelT& model, const schema::OperatorT& node);
bool is_builtin(const schema::ModelT& model, const schema::OperatorT& node, schema::Builtin builtin);

std::span<const OperatorTable<Operator>> operator_tables();

// Null if Weir does not have it.
const Operator* find_operator(const schema::ModelT& model, const schema::OperatorT& node);

// Of the node at this position, for the generated code and for messages.
std::string layer_name(const schema::ModelT& model, const schema::SubgraphT& graph, size_t position);
std::string place_of(const schema::ModelT& model, const schema::SubgraphT& graph, size_t position);

const UserKernel* kernel_of(KernelFinder& kernels, const schema::ModelT& model, const schema::SubgraphT& graph,
                            size_t position);

// These subgraphs, and those that they run, directly or not. Those that CALL_ONCE runs count only if `with_once`.
std::set<int32_t> reached_from(const schema::ModelT& model, std::vector<int32_t> subgraphs, bool with_once);

}  // namespace weir::tflite

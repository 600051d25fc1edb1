// The first steps of every command: from a file to a graph and its plans, or to a module.
#pragma once

#include <variant>

#include "weir/cascade/front.h"
#include "weir/driver/compile.h"
#include "weir/ir/module.h"

namespace weir {

// A graph comes rewritten and in order. Errors do not name the file.
std::variant<Graph, Module> load_model(std::span<const std::byte> file, const Options& options);

Front plans_for(const Graph& graph, const Options& options);

// Throws an Error with the smallest size that fits, if the budget does not.
const Plan& choose_plan(Front& front, const Options& options);

[[noreturn]] void fail_budget(Bytes budget, Bytes smallest, const Options& options);

}  // namespace weir

// The first steps of every command: from a file to a graph and its plans, or to a module.
#pragma once

#include <variant>

#include "weir/cascade/front.h"
#include "weir/driver/compile.h"
#include "weir/ir/module.h"
#include "weir/support/error.h"

namespace weir {

// Runs `body`, and names the file in any Error: as file:line:column, which editors follow, where the Error has a line.
template <typename Body>
auto in_file(const std::filesystem::path& path, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const size_t digits = message.find_first_not_of("0123456789");
    const bool has_line = digits > 0 && digits < message.size() && message[digits] == ':';
    fail("{}:{}{}", path.string(), has_line ? "" : " ", message);
  }
}

// The options, with the path beside which the model may keep more files.
Options for_model_at(const std::filesystem::path& path, Options options);

// A graph comes rewritten and in order, unless it is for a GPU, whose planner tries two ways.
// Errors do not name the file.
std::variant<Graph, Module> load_model(std::span<const std::byte> file, const Options& options);

// With threads, these are the ways to share the plan that the options choose for one.
Front plans_for(const Graph& graph, const Options& options);

// Throws an Error with the smallest size that fits, if the budget does not.
const Plan& choose_plan(Front& front, const Options& options);

}  // namespace weir

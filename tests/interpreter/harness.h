// Runs modules on made-up inputs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weir/interpreter/interpreter.h"
#include "weir/support/error.h"

namespace weir {

struct Outcome {
  std::vector<Array> outputs;
  Statistics statistics;
};

// The entry's read-only parameters are inputs, whose element i holds `element(i)`. The others start unwritten, and all
// but the workspace must be written in full.
inline Outcome run_on(const Module& module, const std::function<int64_t(int64_t)>& element) {
  const std::vector<Parameter>& parameters = module.functions.back().parameters;
  std::vector<Storage> arguments;
  for (const Parameter& parameter : parameters) {
    const auto& buffer = std::get<Buffer>(parameter);
    Storage& storage = arguments.emplace_back(bytes_of(buffer));
    if (!buffer.read_only) continue;
    std::vector<int64_t> numbers(element_count(shape_of(buffer)));
    for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = element(i);
    storage.write(0, Array::of_integers(buffer.type.scalar, shape_of(buffer), numbers));
  }
  Outcome outcome{.statistics = interpret(module, arguments)};
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto& buffer = std::get<Buffer>(parameters[i]);
    if (buffer.read_only || buffer.name == kWorkspace) continue;
    outcome.outputs.push_back(arguments[i].read(0, buffer.type.scalar, shape_of(buffer)));
  }
  return outcome;
}

// Each input holds 0, 1, 2, ...
inline Outcome run_on_ramps(const Module& module) { return run_on(module, std::identity()); }

// The message of the Error that `body` throws.
template <typename Body>
std::string error_of(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace weir

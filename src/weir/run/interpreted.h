// `weir run --interpret`: IR text in the interpreter, which stops at the mistakes that generated code would not notice.
#pragma once

#include <filesystem>
#include <vector>

#include "weir/driver/compile.h"

namespace weir {

// Runs the text as it is written, so that an Error names the user's own statement. Then it runs what the target's
// passes make of it, which for a GPU is thread by thread, and returns those outputs. The inputs are as for `execute`.
std::vector<Array> interpret_file(const std::filesystem::path& model, const Options& options,
                                  const Interface& interface, const std::vector<Array>& inputs);

}  // namespace weir

// `weir opt`: text or a model in, some passes, text out. A graph's passes are the rewrites, and then `cascade`,
// which gives its schedule, or `lower`, which gives its module.
#pragma once

#include "weir/driver/compile.h"

namespace weir {

// Throws an Error that lists the names, unless this is one.
void require_pass(std::string_view name);

// A module is verified after each pass. Throws Error, with the file's name in front.
std::string text_after_passes(const std::filesystem::path& model, const std::vector<std::string>& passes,
                              const Options& options);

}  // namespace weir

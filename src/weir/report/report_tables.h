// `weir plan` as text. It is drawn from the JSON report, so the two cannot disagree.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "weir/target/target.h"

namespace weir {

// A summary, a table of the cascades or of a GPU's launches, and a table of the front. `model` is the file's name.
std::string report_tables(const nlohmann::ordered_json& plan, const std::string& model, const Target& target);

}  // namespace weir

// What `weir plan` prints: the chosen plan's cascades, and the trade between RAM and speed.
#pragma once

#include "weir/driver/compile.h"

namespace weir {

std::string plan_as_tables(const std::filesystem::path& model, const Options& options);
std::string plan_as_json(const std::filesystem::path& model, const Options& options);

struct PlanPage {
  std::string html;  // It needs no other file.
  std::string json;  // what `plan_as_json` gives, without planning twice
};

PlanPage plan_as_page(const std::filesystem::path& model, const Options& options);

}  // namespace weir

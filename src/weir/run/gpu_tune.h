// Times the planner's best few candidates on this machine's device. First come whole plans, which part the model into
// launches in different ways. The fastest then tries its launches' runners-up, one change at a time and the longest
// launches first, and keeps each change that gains.
#pragma once

#include "weir/driver/compile.h"

namespace weir {

struct Tuned {
  std::string file;   // its text
  std::string table;  // of the candidates and their times
};

// Builds and times at most `candidates` programs, the planner's own choice first.
Tuned tune(const std::filesystem::path& model, const Options& options, int64_t candidates);

}  // namespace weir

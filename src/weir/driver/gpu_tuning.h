// The file in which `weir tune` keeps its choice: one of the planner's plans, and a tiling for each of its launches.
//
//   {"format": "weir tuning", "version": 1, "target": "cuda", "plan": "9c1f03b2d4e5a677", "seconds": 0.00021,
//    "launches": [{"tile": [128, 256], "chunk": 64, "copies": "inputs and weights", "stages": 2}]}
//
// "plan" is a digest of the formulas and of where the launches part. The values of tensors of weights are not in it.
// A file only chooses among what the planner offers, so no edit of it can lead to a wrong kernel.
#pragma once

#include <filesystem>
#include <string>

#include "weir/gpu/plan.h"

namespace weir {

std::string tuning_text(const gpu::Plan& plan, const Target& target, double seconds);

// The one of `plans` that the file chooses, with its tilings. Throws an Error that names the file if that is damaged,
// is no tuning file, or is for another version, target, model or planner.
gpu::Plan tuned_plan(const std::filesystem::path& file, const std::vector<gpu::Plan>& plans, const Target& target);

// The same, from the file's text.
gpu::Plan plan_chosen_by(std::string_view text, const std::vector<gpu::Plan>& plans, const Target& target);

}  // namespace weir

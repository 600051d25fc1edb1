#include "weir/driver/gpu_tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "weir/driver/gpu_plans.h"
#include "weir/support/digest.h"
#include "weir/support/error.h"
#include "weir/support/files.h"

namespace weir {
namespace {

constexpr std::string_view kTuningFormat = "weir tuning";
constexpr int kTuningVersion = 1;
constexpr std::array kCopiesNames{"none", "inputs", "inputs and weights"};

std::string digest_of(const gpu::LaunchPlan& plan) {
  const Graph& graph = plan.source->graph;
  std::string text;
  for (const Part& part : graph.parts) {
    text += fmt::format("{} {} {};", shape_text(graph.tensors[part.output].shape), part.value.hash(),
                        part.reduction ? part.reduction->term.hash() : 0);
  }
  for (const auto& step : plan.steps) text += fmt::format(" {}", step->last - graph.parts.data());
  return fmt::format("{:016x}", fnv1a(text));
}

std::string ports_digest(const Graph& graph) {
  std::string text;
  for (const std::vector<Boundary>* side : {&graph.inputs, &graph.outputs}) {
    for (const Boundary& boundary : *side) text += name_of(Type(boundary.port.type)) + shape_text(boundary.port.shape);
    text += ";";
  }
  return fmt::format("{:016x}", fnv1a(text));
}

nlohmann::json tiling_json(const gpu::Tiling& tiling) {
  return {{"tile", tiling.tile},
          {"chunk", tiling.chunk},
          {"copies", kCopiesNames[static_cast<size_t>(tiling.copies)]},
          {"stages", tiling.stages}};
}

[[noreturn]] void fail_stale(const std::string& cause) { fail("it is stale: {}; run 'weir tune' again", cause); }

bool offers(const gpu::TiledLaunch& own, const nlohmann::json& wanted) {
  return tiling_json(own.launch.tiling) == wanted || std::ranges::count(own.runners_up, wanted, tiling_json) > 0;
}

// Whether the plan has just these launches.
bool offers(const gpu::LaunchPlan& plan, const nlohmann::json& launches) {
  auto wanted = launches.begin();
  for (const auto& step : plan.steps) {
    if (step->launch && (wanted == launches.end() || !offers(*step->launch, *wanted++))) return false;
  }
  return wanted == launches.end();
}

gpu::LaunchPlan with_tilings(gpu::LaunchPlan plan, const nlohmann::json& launches, const Gpu& gpu) {
  const auto count = std::ranges::count_if(plan.steps, [](const auto& step) { return step->launch.has_value(); });
  if (!launches.is_array() || std::ssize(launches) != count) fail("it is damaged: \"launches\" must list {}", count);
  size_t number = 0;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const std::optional<gpu::TiledLaunch> own = plan.steps[step]->launch;
    if (!own) continue;
    const nlohmann::json& wanted = launches[number++];
    if (tiling_json(own->launch.tiling) == wanted) continue;
    const auto tiling = std::ranges::find(own->runners_up, wanted, tiling_json);
    if (tiling == own->runners_up.end())
      fail_stale(fmt::format("the planner offers no such tiling for launch {}", number));
    plan = gpu::retiled(std::move(plan), step, *tiling, gpu);
  }
  return plan;
}

// A plan's launches with as many of a file's tilings as they offer in order, and their own for the rest.
struct KeptTilings {
  nlohmann::json launches = nlohmann::json::array();
  size_t count = 0;
};

KeptTilings kept_tilings(const gpu::LaunchPlan& plan, const nlohmann::json& wanted) {
  std::vector<const gpu::TiledLaunch*> own;
  for (const auto& step : plan.steps) {
    if (step->launch) own.push_back(&*step->launch);
  }
  // most[i][j] is the longest common subsequence of the launches from i on and the tilings from j on.
  std::vector most(own.size() + 1, std::vector<size_t>(wanted.size() + 1));
  for (size_t i = own.size(); i-- > 0;) {
    for (size_t j = wanted.size(); j-- > 0;)
      most[i][j] = offers(*own[i], wanted[j]) ? most[i + 1][j + 1] + 1 : std::max(most[i + 1][j], most[i][j + 1]);
  }
  KeptTilings kept{.count = most[0][0]};
  for (size_t i = 0, j = 0; i < own.size(); ++i) {
    while (j < wanted.size() && !offers(*own[i], wanted[j]) && most[i][j + 1] > most[i + 1][j]) ++j;
    const bool keeps = j < wanted.size() && offers(*own[i], wanted[j]);
    kept.launches.push_back(keeps ? wanted[j++] : tiling_json(own[i]->launch.tiling));
  }
  return kept;
}

// The plan within the budget that keeps most of the tilings. The planner's own choice wins a tie.
gpu::LaunchPlan migrated(const nlohmann::json& wanted, const std::vector<gpu::LaunchPlan>& plans,
                         const Options& options) {
  const gpu::LaunchPlan* best = &choose_plan(plans, options);
  KeptTilings kept = kept_tilings(*best, wanted);
  for (auto plan = plans.rbegin(); plan != plans.rend(); ++plan) {
    if (!is_within_budget(*plan, plans, options)) continue;
    if (KeptTilings other = kept_tilings(*plan, wanted); other.count > kept.count) {
      best = &*plan;
      kept = std::move(other);
    }
  }
  options.import.notice(
      fmt::format("the launches differ from those that {} was made for, and keep {} of its {} tilings; "
                  "'weir tune' would time the others",
                  options.tuning.string(), kept.count, wanted.size()));
  return with_tilings(*best, kept.launches, gpu_of(options.target));
}

}  // namespace

gpu::LaunchPlan plan_chosen_by(std::string_view text, const std::vector<gpu::LaunchPlan>& plans,
                               const Options& options) {
  const Target& target = options.target;
  const nlohmann::json tuning = nlohmann::json::parse(text, nullptr, false);
  const auto field = [&](const char* key) -> const nlohmann::json& {
    if (!tuning.contains(key)) fail("it is damaged: it has no \"{}\"", key);
    return tuning[key];
  };
  if (tuning.is_discarded() && text.find(kTuningFormat) != std::string_view::npos)
    fail("it is damaged: it is not JSON");
  if (!tuning.contains("format") || tuning["format"] != kTuningFormat) fail("it is not a file that 'weir tune' wrote");
  if (!field("version").is_number()) fail("it is damaged: \"version\" must be a number");
  if (field("version") != kTuningVersion)
    fail("it has version {}, and this Weir reads version {}; run 'weir tune' again", field("version").dump(),
         kTuningVersion);
  if (!field("target").is_string() || !field("plan").is_string())
    fail("it is damaged: \"target\" and \"plan\" must be text");
  if (field("target") != target.name)
    fail("it is for the target {}, and not for \"{}\"", field("target").dump(), target.name);
  auto plan = std::ranges::find(plans.rbegin(), plans.rend(), field("plan").get<std::string>(), digest_of);
  const std::string ports = ports_digest(plans.front().source->graph);
  if (plan == plans.rend() && (!tuning.contains("ports") || tuning["ports"] == ports)) {
    plan = std::find_if(plans.rbegin(), plan, [&](const gpu::LaunchPlan& it) { return offers(it, field("launches")); });
  }
  if (plan == plans.rend() && !tuning.contains("ports") && field("launches").is_array())
    return migrated(field("launches"), plans, options);
  if (plan == plans.rend())
    fail_stale("the model, its options or Weir's planner differ from those that it was made with");
  return with_tilings(*plan, field("launches"), gpu_of(target));
}

std::string tuning_text(const gpu::LaunchPlan& plan, const Target& target, double seconds) {
  nlohmann::ordered_json tuning{{"format", kTuningFormat},
                                {"version", kTuningVersion},
                                {"target", target.name},
                                {"ports", ports_digest(plan.source->graph)},
                                {"plan", digest_of(plan)},
                                {"seconds", seconds},
                                {"launches", nlohmann::json::array()}};
  for (const auto& step : plan.steps) {
    if (step->launch) tuning["launches"].push_back(nlohmann::ordered_json(tiling_json(step->launch->launch.tiling)));
  }
  return tuning.dump(2) + "\n";
}

gpu::LaunchPlan tuned_plan(const std::vector<gpu::LaunchPlan>& plans, const Options& options) {
  const std::filesystem::path& file = options.tuning;
  const std::vector<std::byte> bytes = read_file(file);
  return at_place("--tuning " + file.string(), [&] { return plan_chosen_by(as_text(bytes), plans, options); });
}

}  // namespace weir

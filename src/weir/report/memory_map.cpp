#include "weir/report/memory_map.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "weir/plan/stage_cycles.h"
#include "weir/report/graph_report.h"

namespace weir {
namespace {

using MapJson = nlohmann::ordered_json;

// With no blocks yet, for each tensor that is not constant.
std::map<TensorId, MapJson> holdings_by_tensor(const Graph& graph) {
  std::map<TensorId, MapJson> holdings;
  for (const Boundary& input : graph.inputs) holdings[input.tensor]["port"] = input.port.name;
  for (const Part& part : graph.parts) {
    for (const TensorId tensor : outputs_of(part)) holdings[tensor]["layers"] = part.layers;
    if (graph.tensors[part.output].stripe) holdings[part.output]["piece"] = piece_text(part);
  }
  return holdings;
}

MapJson block_at(Bytes offset, Bytes size, Lifetime life) { return {offset, size, life.first, life.last}; }

MapJson empty_workspace(Bytes bytes) { return {{"bytes", bytes}, {"holdings", MapJson::array()}}; }

std::vector<int64_t> step_cycles(const Plan& plan, const Target& target) {
  const std::vector<std::vector<double>> by_stage = stage_cycles(plan, target);
  std::vector<int64_t> cycles{0};
  for (size_t i = 0; i < plan.cascades.size(); ++i) {
    const std::vector<Step> steps = steps_of(plan.cascades[i].cascade);
    std::vector<double> rows(by_stage[i].size());
    for (const Step& step : steps) rows[step.slot] += static_cast<double>(step.rows.size());
    for (const Step& step : steps)
      cycles.push_back(std::llround(by_stage[i][step.slot] * static_cast<double>(step.rows.size()) / rows[step.slot]));
  }
  cycles.push_back(0);
  return cycles;
}

struct Whereabouts {
  size_t bank = 0;
  Bytes offset = 0;
};

Whereabouts whereabouts(const Plan& plan, const UnplacedPlan::Owner& owner) {
  using Kind = UnplacedPlan::Owner::Kind;
  if (owner.kind == Kind::scratch) return {plan.scratch_banks[owner.number], plan.scratch_offsets[owner.number]};
  if (owner.kind == Kind::task_areas) return {0, plan.task_areas};
  const Home& home = (owner.kind == Kind::sums ? plan.sums : plan.homes).at(owner.tensor);
  return {home.bank, owner.kind == Kind::row ? home.row_offsets[owner.number] : home.offset};
}

MapJson workspaces_of(const Plan& plan, const UnplacedPlan& layout, const Target& target) {
  using Kind = UnplacedPlan::Owner::Kind;
  MapJson workspaces = MapJson::array({empty_workspace(plan.workspace)});
  for (const Bytes bytes : plan.other_workspaces) workspaces.push_back(empty_workspace(bytes));
  for (size_t bank = 0; bank < target.tensor_banks.size(); ++bank)
    workspaces[bank]["memory"] = target.tensor_banks[bank].name;

  const std::map<TensorId, MapJson> by_tensor = holdings_by_tensor(plan.graph());
  const auto holding_for = [&](const UnplacedPlan::Owner& owner) {
    if (owner.kind == Kind::scratch || owner.kind == Kind::task_areas) return MapJson{{"storage", "scratch"}};
    MapJson holding = by_tensor.at(owner.tensor);
    holding["storage"] = owner.kind == Kind::sums ? "sums" : name_of(plan.homes.at(owner.tensor).kind);
    return holding;
  };
  const std::vector<UnplacedPlan::Owner>& owners = layout.owners();
  for (size_t group = 0; group < owners.size(); ++group) {
    const UnplacedPlan::Owner& owner = owners[group];
    const std::vector<MemoryBlock>& blocks = layout.groups()[group].blocks;
    if (blocks.front().size == 0) continue;
    const auto [bank, offset] = whereabouts(plan, owner);
    MapJson& holdings = workspaces[bank]["holdings"];
    const bool next_row = owner.kind == Kind::row && group > 0 && owners[group - 1].tensor == owner.tensor;
    if (!next_row) holdings.push_back(holding_for(owner));
    for (const MemoryBlock& block : blocks)
      holdings.back()["blocks"].push_back(block_at(offset + block.offset, block.size, block.life));
  }
  return workspaces;
}

}  // namespace

std::string name_of(Home::Kind kind) {
  switch (kind) {
    case Home::Kind::caller: return "caller's";
    case Home::Kind::state: return "state";
    case Home::Kind::streamed: return "streamed";
    case Home::Kind::whole: return "whole";
    case Home::Kind::ring: return "ring";
    case Home::Kind::scattered: return "scattered";
  }
  return "";
}

// A plan keeps only its offsets, so the blocks are found again. They are the same whatever banks they go to.
MapJson memory_map(const Plan& plan, const Target& target) {
  Target without_banks = target;
  without_banks.tensor_banks.clear();
  const UnplacedPlan layout(plan.rolled, without_banks, plan.io);
  MapJson map{{"step_cycles", step_cycles(plan, target)},
              {"cascades", MapJson::array()},
              {"workspaces", workspaces_of(plan, layout, target)}};
  for (const Lifetime life : layout.cascade_lives()) map["cascades"].push_back({life.first, life.last});
  return map;
}

}  // namespace weir

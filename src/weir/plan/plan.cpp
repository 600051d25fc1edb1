#include "weir/plan/plan.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "weir/graph/state.h"
#include "weir/plan/peeling.h"
#include "weir/support/error.h"

namespace weir {
namespace {

std::vector<MemoryBlock> pieces_of(const Tensor& tensor, const std::vector<Lifetime>& lives) {
  const Rows rows = rows_of(tensor);
  const int64_t step = ceil_div(rows.count * rows.planes, rows.planes > 1 ? kPlanarPieces : kPieces);
  const int64_t grain = grain_of(rows.count);
  std::vector<MemoryBlock> blocks;
  for (int64_t begin = 0; begin < rows.count * rows.planes; begin += step) {
    const int64_t end = std::min(begin + step, rows.count * rows.planes);
    Lifetime life = lives[begin % rows.count / grain];
    for (int64_t next = begin; next < std::min(end, begin + rows.count);) {
      const int64_t row = next % rows.count;
      life = {std::min(life.first, lives[row / grain].first), std::max(life.last, lives[row / grain].last)};
      next += std::min(grain - row % grain, rows.count - row);
    }
    if (blocks.empty() || blocks.back().life != life) blocks.push_back({0, life, begin * rows.bytes});
    blocks.back().size += (end - begin) * rows.bytes;
  }
  return blocks;
}

// The rows of all tensors on one clock. The caller fills the inputs at time 0.
struct History {
  std::map<TensorId, std::vector<Lifetime>> rows;
  std::vector<Lifetime> cascades;
  std::map<const StripeLoop*, Lifetime> loops;  // the outer ones
};

// The clock follows one stripe of a peel, which stands for all, and they all come back to its inputs and its output.
void pin_throughout(const Graph& graph, const StripeLoop& loop, Lifetime during, History& history) {
  if (loop.peels.front().stripes.size() == 1) return;
  for (const auto& [tensor, box] : loop.peels.front().boxes) {
    if (graph.tensors[tensor].stripe) continue;
    for (Lifetime& life : history.rows.at(tensor)) {
      if (life.last >= during.first) life.last = std::max(life.last, during.last);
    }
  }
  for (Lifetime& life : history.rows.at(graph.parts[loop.end - 1].output))
    life = {std::min(life.first, during.first), std::max(life.last, during.last)};
}

History history_of(const Graph& graph, const Draft& draft) {
  History history;
  for (const TensorId input : inputs_of(graph)) history.rows[input].resize(lifetime_count(graph.tensors[input]));
  int64_t now = 1;
  for (const PricedCascade& priced : draft.cascades) {
    const Trace trace = trace_of(graph, priced.cascade);
    for (const auto& [tensor, lives] : trace.rows) {
      std::vector<Lifetime>& all = history.rows[tensor];
      all.resize(lives.size(), {kNever, kNever});
      for (size_t row = 0; row < lives.size(); ++row) {
        if (lives[row].first != kNever && all[row].first == kNever) all[row].first = now + lives[row].first;
        if (lives[row].last != kNever) all[row].last = now + lives[row].last;
      }
    }
    history.cascades.push_back({now, now + trace.duration - 1});
    if (const StripeLoop* loop = outer_loop(priced.cascade))
      history.loops.try_emplace(loop, history.cascades.back()).first->second.last = history.cascades.back().last;
    now += trace.duration;
  }
  for (const auto& [loop, during] : history.loops) pin_throughout(graph, *loop, during, history);
  for (const TensorId output : outputs_of(graph)) {
    for (Lifetime& life : history.rows[output]) life.last = now;
  }
  return history;
}

// Whether the state can be computed where it is kept: no row is written until what it covers has been read.
bool updates_in_place(const Graph& graph, const State& state, const Draft& draft, const History& history) {
  const std::vector<Lifetime>& after = history.rows.at(state.after);
  if (after.empty()) return true;
  const int64_t last_read = std::ranges::max(history.rows.at(state.before), {}, &Lifetime::last).last;
  const int64_t first_write = std::ranges::min(after, {}, &Lifetime::first).first;
  if (last_read < first_write) return true;

  const auto writing = std::ranges::lower_bound(history.cascades, first_write, {}, &Lifetime::last);
  const Cascade& cascade = draft.cascades[writing - history.cascades.begin()].cascade;
  const size_t writer = producer_of(cascade, state.after).value_or(0);
  const Stage& stage = *cascade.slots[writer].stage;
  if (is_update_of(stage.part, state)) return last_read <= writing->last;
  const Rows old_rows = rows_of(graph.tensors[state.before]);
  const Rows new_rows = rows_of(graph.tensors[state.after]);
  return old_rows.count == new_rows.count && old_rows.planes == new_rows.planes && writes_rows(stage) &&
         stage.part.output == state.after && !stage.part.loop && cascade.bands.empty() && last_read <= writing->last &&
         lead_over(cascade, writer, state.before) == 0;
}

// A tensor is scattered if all that touch it go one row at a time, and in a ring if it stays inside one cascade.
// One with planes stays whole, since kernels count on the distance between them.
std::map<TensorId, Home> homes_for(const Graph& graph, const Draft& draft, const History& history, Io io) {
  std::map<TensorId, Home> homes;
  for (const PricedCascade& priced : draft.cascades) {
    const Cascade& cascade = priced.cascade;
    for (const Slot& slot : cascade.slots) {
      for (const Source& source : slot.stage->sources) {
        Home& home = homes[source.tensor];
        const bool suits = home.kind == Home::Kind::scattered ? cascade.scattered && source.first
                                                              : producer_of(cascade, source.tensor).has_value();
        if (!suits) home.kind = Home::Kind::whole;
      }
      const Home::Kind kind = cascade.scattered ? Home::Kind::scattered : Home::Kind::ring;
      for (const TensorId output : outputs_of(slot.stage->part)) {
        const bool rows_move =
            writes_rows(*slot.stage) && output == slot.stage->part.output && rows_of(graph.tensors[output]).planes == 1;
        homes[output] = {.kind = rows_move ? kind : Home::Kind::whole, .ring_rows = ring_rows(graph, cascade, output)};
        if (slot.own_rows > 0) homes[output] = {.kind = kind, .ring_rows = slot.own_rows, .per_task = true};
      }
    }
  }
  for (auto& [tensor, home] : homes) {
    if (home.kind == Home::Kind::ring && !home.per_task && home.ring_rows == rows_of(graph.tensors[tensor]).count)
      home.kind = Home::Kind::whole;
  }
  for (const std::vector<Boundary>* side : {&graph.inputs, &graph.outputs}) {
    for (const Boundary& boundary : *side)
      homes[boundary.tensor].kind = io == Io::shared ? Home::Kind::whole : Home::Kind::caller;
  }
  for (const Boundary& input : graph.inputs) {
    if (io == Io::stream) homes[input.tensor].kind = Home::Kind::streamed;
  }
  for (const State& state : graph.states) {
    homes[state.before].kind = Home::Kind::state;
    homes[state.after].kind = updates_in_place(graph, state, draft, history) ? Home::Kind::state : Home::Kind::whole;
  }
  return homes;
}

}  // namespace

int64_t recomputed_macs(const Draft& draft) {
  int64_t macs = 0;
  for (const PricedCascade& priced : draft.cascades) macs += priced.price.recomputed_macs;
  return macs;
}

UnplacedPlan::UnplacedPlan(const Draft& rolled, const Target& target, Io io)
    : plan_{peeled(rolled), rolled},
      alignment_(target.alignment),
      for_gpu_(target.gpu.has_value()),
      held_by_caller_(state_layout(rolled.graph(), alignment_).size) {
  const Draft& draft = plan_;
  const Graph& graph = draft.graph();
  plan_.io = io;
  const History history = history_of(graph, draft);
  plan_.homes = homes_for(graph, draft, history, io);
  cascade_lives_ = history.cascades;
  plan_.scratch_offsets.resize(draft.cascades.size());
  plan_.scratch_banks.resize(draft.cascades.size());
  for (const auto& [tensor, lives] : history.rows) add_tensor(graph.tensors[tensor], lives);
  std::map<TensorId, size_t> sums;  // their groups, which last through all peels of a loop
  for (size_t i = 0; i < draft.cascades.size(); ++i) {
    const Bytes scratch = draft.cascades[i].cascade.tasks > 1 ? 0 : draft.cascades[i].price.scratch;
    add({Owner::Kind::scratch, {}, static_cast<int64_t>(i)}, {{scratch, history.cascades[i]}}, alignment_);
    for (const Slot& slot : draft.cascades[i].cascade.slots) {
      const Part& part = slot.stage->part;
      const Bytes bytes = sums_bytes(graph, *slot.stage);
      if (bytes == 0) continue;
      const auto [group, fresh] = sums.try_emplace(part.output, groups_.size());
      if (fresh) add({Owner::Kind::sums, part.output}, {{bytes, history.cascades[i]}}, bytes);
      Lifetime& life = groups_[group->second].blocks.front().life;
      life.last = history.cascades[i].last;
      if (carries_sums(graph, part) && outer_loop(part) != nullptr)
        life.first = std::min(life.first, history.loops.at(part.loop.get()).first);
    }
  }
  add_task_areas(graph);
  plan_.lower_bound = peak_bytes(groups_);
  if (!target.tensor_banks.empty()) share_among_banks(graph, target);
}

// In a task's area, a cascade has its scratch and then its rings.
void UnplacedPlan::add_task_areas(const Graph& graph) {
  std::optional<Lifetime> life;
  int64_t tasks = 1;
  Bytes most = 0;
  for (size_t i = 0; i < plan_.cascades.size(); ++i) {
    const Cascade& cascade = plan_.cascades[i].cascade;
    if (cascade.tasks == 1) continue;
    Bytes end = round_up(plan_.cascades[i].price.scratch, alignment_);
    for (const Slot& slot : cascade.slots) {
      if (slot.own_rows == 0) continue;
      Home& home = plan_.homes.at(slot.stage->part.output);
      home.offset = end;
      home.peak_rows = slot.own_rows * cascade.tasks;
      end += round_up(slot.own_rows * rows_of(graph.tensors[slot.stage->part.output]).bytes, alignment_);
    }
    if (end == 0) continue;
    life = {life.value_or(cascade_lives_[i]).first, cascade_lives_[i].last};
    tasks = std::max(tasks, cascade.tasks);
    most = std::max(most, end);
  }
  if (!life) return;
  plan_.task_bytes = most + kTaskGap;
  add({Owner::Kind::task_areas}, {{tasks * plan_.task_bytes - kTaskGap, *life}}, alignment_);
}

// The groups of one item were added one after another.
std::vector<BankItem> UnplacedPlan::items(const Graph& graph) const {
  Traffic all;
  std::vector<double> scratch;
  for (const PricedCascade& priced : plan_.cascades) {
    for (const Usage& usage : priced.usage) all.add(usage.traffic, 1);
    scratch.push_back(std::exchange(all.scratch, 0));
  }
  std::vector<BankItem> items;
  for (size_t group = 0; group < owners_.size(); ++group) {
    const auto [kind, id, number] = owners_[group];
    const bool next_row =
        kind == Owner::Kind::row && group > 0 && owners_[group - 1].kind == kind && owners_[group - 1].tensor == id;
    if (kind == Owner::Kind::scratch) {
      items.push_back({.traffic = scratch[number]});
    } else if (kind == Owner::Kind::task_areas) {
      items.push_back({.in_workspace = true});
    } else if (kind != Owner::Kind::sums && !next_row) {
      items.push_back({.traffic = all.tensors[id], .in_workspace = is_input(graph, id) || is_output(graph, id)});
    }
    items.back().groups.push_back(group);
  }
  return items;
}

// The caller's arrays are priced as if they lay beside the workspace.
void UnplacedPlan::share_among_banks(const Graph& graph, const Target& target) {
  const BankPlacement& banked = banked_.emplace(place_in_banks(groups_, items(graph), target.tensor_banks));
  for (size_t group = 0; group < owners_.size(); ++group) {
    const auto [kind, id, number] = owners_[group];
    if (kind == Owner::Kind::scratch) plan_.scratch_banks[number] = banked.banks[group];
    if (kind == Owner::Kind::sums) plan_.sums[id].bank = banked.banks[group];
    if (kind == Owner::Kind::tensor || kind == Owner::Kind::row) plan_.homes[id].bank = banked.banks[group];
  }
  const auto stall = [&](size_t bank) { return stall_per_byte(target, target.tensor_banks[bank]); };
  for (size_t i = 0; i < plan_.cascades.size(); ++i) {
    double stalls = 0;
    for (const Usage& usage : plan_.cascades[i].usage) {
      stalls += usage.traffic.scratch * stall(plan_.scratch_banks[i]);
      for (const auto& [tensor, bytes] : usage.traffic.tensors) stalls += bytes * stall(plan_.homes[tensor].bank);
    }
    plan_.cascades[i].price.cycles += stalls;
    plan_.cycles += stalls;
  }
}

// On a CPU, a group is aligned for vectors as far as its `unit` keeps it so, and so always for its elements.
void UnplacedPlan::add(Owner owner, std::vector<MemoryBlock> blocks, Bytes unit) {
  const Bytes on_gpu = unit >= kGpuLine * kGpuLine ? kGpuLine : alignment_;
  groups_.push_back({std::move(blocks), for_gpu_ ? on_gpu : std::gcd(unit, alignment_)});
  owners_.push_back(owner);
}

void UnplacedPlan::add_tensor(const Tensor& tensor, const std::vector<Lifetime>& lives) {
  Home& home = plan_.homes.at(tensor.id);
  const Bytes row_bytes = rows_of(tensor).bytes;
  if (bytes_of(tensor) == 0) return;
  switch (home.kind) {
    case Home::Kind::caller: held_by_caller_ += bytes_of(tensor); break;
    case Home::Kind::state:
    case Home::Kind::streamed: break;
    case Home::Kind::whole:
      home.peak_rows = rows_of(tensor).count;
      add({Owner::Kind::tensor, tensor.id}, pieces_of(tensor, lives), row_bytes);
      break;
    case Home::Kind::ring: {
      if (home.per_task) break;
      home.peak_rows = home.ring_rows;
      const Lifetime life{lives.front().first, std::ranges::max(lives, {}, &Lifetime::last).last};
      add({Owner::Kind::tensor, tensor.id}, {{home.ring_rows * row_bytes, life}}, row_bytes);
      break;
    }
    case Home::Kind::scattered: {
      const size_t first = groups_.size();
      home.row_offsets.assign(lives.size(), -1);
      for (int64_t row = 0; row < std::ssize(lives); ++row) {
        if (lives[row].first != kNever) add({Owner::Kind::row, tensor.id, row}, {{row_bytes, lives[row]}}, row_bytes);
      }
      home.peak_rows = peak_bytes(std::span(groups_).subspan(first)) / row_bytes;
      break;
    }
  }
}

Plan UnplacedPlan::placed() const {
  const Placement placement = banked_ ? Placement{banked_->offsets, banked_->sizes.front()} : place(groups_);
  Plan plan = plan_;
  plan.workspace = placement.size;
  if (banked_) plan.other_workspaces.assign(banked_->sizes.begin() + 1, banked_->sizes.end());
  plan.live_bytes = peaks_during(groups_, cascade_lives_);
  plan.ram =
      std::accumulate(plan.other_workspaces.begin(), plan.other_workspaces.end(), placement.size + held_by_caller_);
  for (size_t group = 0; group < owners_.size(); ++group) {
    const auto [kind, id, number] = owners_[group];
    const Bytes offset = placement.offsets[group];
    switch (kind) {
      case Owner::Kind::tensor: plan.homes[id].offset = offset; break;
      case Owner::Kind::row: plan.homes[id].row_offsets[number] = offset; break;
      case Owner::Kind::sums: plan.sums[id].offset = offset; break;
      case Owner::Kind::scratch: plan.scratch_offsets[number] = offset; break;
      case Owner::Kind::task_areas: plan.task_areas = offset; break;
    }
  }
  for (auto& [tensor, home] : plan.homes) home.offset += home.per_task ? plan.task_areas : 0;
  return plan;
}

void fail_banks(Bytes shortfall, const Target& target) {
  std::string banks;
  for (const Bank& bank : target.tensor_banks)
    banks += (banks.empty() ? "" : ", ") + bank.name + " " + size_text(bank.size);
  fail("its tensors do not fit the memories of the target {} ({}); the nearest plan needs at least {} more bytes",
       target.name, banks, shortfall);
}

}  // namespace weir

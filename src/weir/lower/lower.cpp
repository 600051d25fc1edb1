#include "weir/lower/lower.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/ir/simplify.h"
#include "weir/lower/audit.h"
#include "weir/lower/context.h"
#include "weir/lower/copies.h"
#include "weir/lower/fetch.h"
#include "weir/lower/routines.h"
#include "weir/lower/tasks.h"
#include "weir/lower/views.h"
#include "weir/plan/reads.h"

namespace weir {
namespace {

std::string layers_of(const Stage& stage) { return fmt::format("{}", fmt::join(stage.part.layers, " + ")); }

std::string name_of(const Stage& stage) { return stage.part.layers.empty() ? "part" : stage.part.layers.front(); }

Block lower_plan(const Graph& graph, const Plan& plan, const Target& target, const Views& views, Library& library,
                 int depth);

class CascadeLowering {
 public:
  CascadeLowering(const Graph& graph, const Plan& plan, size_t index, const Target& target, const Views& views,
                  Library& library, Audit& audit, int depth)
      : graph_(graph),
        plan_(plan),
        cascade_(plan.cascades[index].cascade),
        sums_(views.at(plan.scratch_banks[index], 0)),
        scratch_(cascade_.tasks > 1 ? views.at(0, plan.task_areas)
                                    : views.at(plan.scratch_banks[index], plan.scratch_offsets[index])),
        target_(target),
        views_(views),
        library_(library),
        audit_(audit),
        depth_(depth) {}

  Block lower() {
    if (!cascade_.bands.empty()) bands_.emplace(cascade_, library_);
    if (!bands_ && cascade_.slots.size() == 1 && ticks_of(cascade_) == 1) return shared_stripe(cascade_.slots[0], 0);
    Block body;
    for (const Slot& slot : cascade_.slots) {
      if (!slot.recomputed) append(body, turn(slot));
    }
    const int64_t ticks = ticks_of(cascade_);
    if (!bands_) return {For{local("tick"), 0, ticks, std::move(body)}};
    const For band{local("tick"), max(bands_->first_tick(), 0), min(bands_->end_tick(), ticks), std::move(body)};
    return {in_tasks(cascade_.tasks, {band})};
  }

 private:
  // A subgraph's loops lie inside those of the cascade that holds it.
  std::string local(const std::string& name) const { return depth_ == 0 ? name : fmt::format("{}_{}", name, depth_); }

  const Slot& slot_of(const Stage& stage) const {
    return cascade_.slots[producer_of(cascade_, stage.part.output).value_or(0)];
  }

  size_t position_of(const Stage& stage) const { return &slot_of(stage) - cascade_.slots.data(); }

  Place scratch(const Slot& slot) const {
    const bool in_task = bands_ || slot.split != Split::none;
    return in_task ? Place{scratch_.buffer, scratch_.index + variable(kTask) * plan_.task_bytes} : scratch_;
  }

  Block turn(const Slot& slot) {
    const int64_t stripes = stripes_of(cascade_, slot);
    const Expr tick = variable(local("tick"));
    const Expr due = within(tick, slot.lag, slot.lag + (stripes - 1) * slot.period + 1) &
                     equal(tick % slot.period, slot.lag % slot.period);
    const std::string name = local("stripe" + std::to_string(&slot - cascade_.slots.data()));
    ranges_[name] = {0, stripes - 1};
    Block body{Let{name, tick / slot.period - slot.lag / slot.period}};
    append(body, shared_stripe(slot, variable(name)));
    return {Comment{layers_of(*slot.stage)}, If{due, std::move(body)}};
  }

  Block shared_stripe(const Slot& slot, const Expr& number) {
    Block block = stripe(*slot.stage, number);
    return bands_ || slot.split == Split::none ? block : Block{in_tasks(cascade_.tasks, std::move(block))};
  }

  // Leaves out the steps of other tasks' bands.
  Block in_band(const Stage& stage, const Expr& y, Block body) const {
    if (!bands_) return body;
    return {
        If{within(y, bands_->first_step(position_of(stage)), bands_->end_step(position_of(stage))), std::move(body)}};
  }

  Block stripe(const Stage& stage, const Expr& number) {
    const int64_t height = std::min(cascade_.height, stage.steps);
    const Expr first = simplify(number * height, ranges_);
    if (height == 1) return in_band(stage, first, step(stage, first));
    if (rows_in_call(stage, height) > 1) return in_band(stage, first, rows_at_once(stage, height, first));
    const Expr y = variable(local(kStep));
    ranges_[y.name()] = {0, stage.steps - 1};
    return {For{y.name(), first, min(first + height, stage.steps), in_band(stage, y, step(stage, y))}};
  }

  Block rows_at_once(const Stage& stage, int64_t height, const Expr& first) {
    const int64_t ragged = stage.steps % height;
    if (ragged == 0) return call(stage, height, first, first);
    const Expr last = stage.steps - ragged;
    return {If{less(first, last), call(stage, height, first, first), call(stage, ragged, last, last)}};
  }

  // One row, after the windows that are computed anew for it.
  Block step(const Stage& stage, const Expr& y) {
    if (stage.part.routine) {
      const auto lower_subgraph = [&](const Plan& plan, const Views& views) {
        return lower_plan(*plan.graph, plan, target_, views, library_, depth_ + 1);
      };
      const Slot& slot = slot_of(stage);
      Block block = audit_.routine(slot, y, scratch(slot));
      append(block, lower_routine(slot, y, {graph_, views_, library_, scratch(slot), lower_subgraph, cascade_.tasks}));
      return block;
    }
    if (const std::optional<size_t> input = input_read_by(graph_, stage.part, plan_.io))
      return {audit_.streamed(stage, y), read(stage, *input, y)};
    Block block;
    for (const Source& source : stage.sources) {
      const Stage* producer = recomputed_producer(source);
      if (producer == nullptr) continue;
      const Expr first = first_row(stage, source, y);
      const Expr row = variable(local("row"));
      const Expr entry = recomputed_row(y, row, source.window);
      ranges_[row.name()] = {0, producer->steps - 1};
      const If needed{less_equal(0, views_.offset(source.tensor, entry)), call(*producer, 1, row, entry)};
      block.emplace_back(Comment{layers_of(*producer) + ", computed anew for each window"});
      block.emplace_back(For{row.name(), first, first + source.window, {needed}});
    }
    append(block, call(stage, 1, y, y));
    return block;
  }

  // A whole input also comes row by row, so that the size of a piece does not depend on the plan.
  Stmt read(const Stage& stage, size_t input, const Expr& y) const {
    const Rows rows = rows_of(graph_.tensors[stage.part.output]);
    const Expr row = writes_rows(stage) ? y : variable(local("row"));
    const Place destination = views_.row(stage.part.output, row);
    Call call{kReader, {Expr(static_cast<int64_t>(input)), row * rows.bytes, Expr(rows.bytes), destination}};
    if (writes_rows(stage)) return call;
    return For{row.name(), 0, rows.planes * rows.count, {std::move(call)}};
  }

  const Stage* recomputed_producer(const Source& source) const {
    const std::optional<size_t> producer = producer_of(cascade_, source.tensor);
    return producer && cascade_.slots[*producer].recomputed ? cascade_.slots[*producer].stage.get() : nullptr;
  }

  static Expr first_row(const Stage& stage, const Source& source, const Expr& y) {
    return substitute(source.first.value_or(0), {{stage.axis, y}});
  }

  Place simplified(Place place) const {
    place.index = simplify(place.index, ranges_);
    return place;
  }

  // A row beyond the tensor's edge is padding, or else is never read and may be any row.
  Place source_row(const Source& source, const Expr& y, const Expr& row) {
    const Rows rows = rows_of(graph_.tensors[source.tensor]);
    const Expr inside = source.padding ? row : clamp(row, 0, rows.count - 1);
    Place place =
        views_.row(source.tensor, recomputed_producer(source) ? recomputed_row(y, row, source.window) : inside);
    if (source.padding) {
      const Expr real = simplify(within(row, source.padding->real.min, source.padding->real.max + 1), ranges_);
      if (as_integer(real) != 1) place.guard = {real, library_.padding_row(source.padding->fill, rows.elements)};
    }
    return simplified(place);
  }

  Argument argument_for(const Stage& stage, const Source& source, int64_t steps, const Expr& y) {
    const CallWindow window = window_in_call(stage, source, steps);
    const Expr first = substitute(window.first, {{stage.axis, y}});
    if (window.rows == 1) return source_row(source, y, first);
    std::vector<Place> rows;
    for (int64_t i = 0; i < window.rows; ++i) rows.push_back(source_row(source, y, first + i));
    return rows;
  }

  // Where a stage's kernel finds its sources, its output and its scratch.
  std::vector<Argument> operands(const Stage& stage, const Tile& tile, int64_t rows, const Expr& y,
                                 const Expr& output_row) {
    std::vector<Argument> arguments;
    arguments.reserve(stage.sources.size());
    for (const Source& source : stage.sources) arguments.push_back(argument_for(stage, source, rows, y));
    arguments.emplace_back(simplified(views_.row(stage.part.output, writes_rows(stage) ? output_row : 0)));
    if (stage.accumulates)
      arguments.emplace_back(Place{sums_.buffer, sums_.index + plan_.sums_offsets.at(stage.part.output)});
    if (tile.scratch > 0) arguments.emplace_back(scratch(slot_of(stage)));
    return arguments;
  }

  Block call(const Stage& stage, int64_t rows, const Expr& y, const Expr& output_row) {
    const Slot& slot = slot_of(stage);
    const auto [nest, tile, fetch] = plan_kernel(graph_, stage, rows, slot.copies_weights, target_);
    const Kernel kernel = lower_kernel(nest, tile);
    Function function = fetch ? for_one_stripe(kernel, nest, *fetch) : kernel.function;
    if (slot.split != Split::none) function = for_one_task(std::move(function), nest, slot.split, cascade_.tasks);
    Call call{library_.add(name_of(stage), std::move(function)), operands(stage, tile, rows, y, output_row)};
    Block block = audit_.kernel(stage, rows, y, call.arguments, scratch(slot),
                                fetch ? fetch->offset + fetch->bytes : tile.scratch);
    std::optional<Fetcher> fetcher;
    if (fetch) fetcher.emplace(nest, *fetch, y, scratch(slot), target_.alignment, library_);
    for (const Constant& constant : kernel.constants) {
      const std::string name = name_of(stage) + "_" + constant.name;
      call.arguments.emplace_back(fetcher && is_packed(constant)
                                      ? fetcher->add(name, constant.data, slot.weight_bank)
                                      : Place{library_.add(name, constant.data, slot.weight_bank)});
    }
    if (kernel.takes_step) call.arguments.emplace_back(y);
    if (slot.split != Split::none) call.arguments.emplace_back(variable(kTask));
    block.push_back(fetcher ? std::move(*fetcher).loop_around(std::move(call)) : std::move(call));
    return block;
  }

  const Graph& graph_;
  const Plan& plan_;
  const Cascade& cascade_;
  Place sums_;  // where their offsets count from
  Place scratch_;
  const Target& target_;
  const Views& views_;
  Library& library_;
  Audit& audit_;
  int depth_;  // how many routines it is inside
  Ranges ranges_;
  std::optional<BandTable> bands_;
};

std::string heading(const Cascade& cascade) {
  if (cascade.slots.size() == 1) return layers_of(*cascade.slots[0].stage);
  return fmt::format("A cascade of {} stages, {} {} at a time, from {} to {}", cascade.slots.size(), cascade.height,
                     cascade.height == 1 ? "row" : "rows", name_of(*cascade.slots.front().stage),
                     name_of(*cascade.slots.back().stage));
}

Block lower_plan(const Graph& graph, const Plan& plan, const Target& target, const Views& views, Library& library,
                 int depth) {
  Audit audit(graph, plan, views);
  Block body;
  for (size_t index = 0; index < plan.cascades.size(); ++index) {
    const Cascade& cascade = plan.cascades[index].cascade;
    if (cascade.slots.size() > 1 || ticks_of(cascade) == 1) body.emplace_back(Comment{heading(cascade)});
    append(body, CascadeLowering(graph, plan, index, target, views, library, audit, depth).lower());
  }
  body = audit.passed(std::move(body), library.constants());
  for (const State& state : graph.states) {
    if (plan.homes.at(state.after).kind == Home::Kind::state) continue;
    body.emplace_back(Comment{"Keep " + state.name});
    append(body, copy_elements(state.initial.type(), state.initial.size(), views.row(state.after, 0),
                               views.row(state.before, 0), library));
  }
  return body;
}

}  // namespace

Module lower(const Graph& graph, const Plan& plan, const Target& target, BanksOfWeights* banks) {
  Library library;
  const Views views(graph, plan, target, library);
  Block body = lower_plan(graph, plan, target, views, library, 0);
  if (plan.io != Io::shared && plan.workspace > 0) body = {Allocate{views.workspace(), body}};
  if (banks != nullptr) *banks = library.banks();
  Module module = std::move(library).finish({"run", views.parameters(), std::move(body)});
  if (plan.io == Io::stream) module.functions.insert(module.functions.begin(), external_reader(largest_read(graph)));
  return module;
}

}  // namespace weir

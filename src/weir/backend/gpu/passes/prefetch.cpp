#include "weir/backend/gpu/passes/prefetch.h"

#include <algorithm>
#include <utility>

#include "weir/backend/gpu/passes/alignment.h"
#include "weir/backend/gpu/passes/barriers.h"
#include "weir/backend/gpu/passes/inference.h"
#include "weir/backend/gpu/passes/tile_copies.h"
#include "weir/backend/gpu/passes/workgroup_arena.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/passes/simplify.h"

namespace weir {
namespace gpu {
namespace {

// How often the block names the buffer.
int64_t mentions(const Block& block, const std::string& buffer) {
  int64_t count = 0;
  walk(block, [&](const Stmt& stmt) {
    for_each_use(stmt, [&](const std::string& name) { count += name == buffer ? 1 : 0; });
  });
  return count;
}

bool has_stages(const Function& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Stmt& stmt) {
    const auto* loop = std::get_if<For>(&stmt);
    found = found || (loop != nullptr && loop->stages > 1);
  });
  return found;
}

// Pipelines the first loop that asks for it, with at most so many stages.
class Pipeliner {
 public:
  Pipeliner(const Module& module, Function& kernel, const Alignments& alignments, int64_t most, const Gpu& gpu)
      : kernel_(kernel),
        original_(kernel),
        alignments_(alignments),
        stages_(most),
        gpu_(gpu),
        buffers_(buffers_of(module, kernel)),
        aliases_(kernel),
        names_(module, kernel),
        ranges_(ranges_of(grid_of(kernel))) {}

  // Returns the stages that the loop has got, or 0 if there is none.
  int64_t run() && {
    Block& statements = workgroup_of(kernel_);
    std::vector<Buffer> buffers = peel_allocations(statements);
    const bool found = find_loop(statements, false);
    for (Buffer& buffer : buffers) {
      if (tiles_.contains(buffer.name)) buffer.shape.insert(buffer.shape.begin(), stages_);
    }
    if (bulk_bytes_ > 0)
      buffers.push_back({.name = arrivals_, .type = Scalar::u64, .shape = {stages_}, .memory = Memory::workgroup});
    statements = allocating(buffers, std::move(statements));
    return found ? std::max<int64_t>(stages_, 1) : 0;
  }

 private:
  bool find_loop(Block& block, bool repeats) {
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      learn_range(*stmt, ranges_);
      auto* loop = std::get_if<For>(&*stmt);
      if (loop != nullptr && loop->stages > 1) {
        stages_ = std::min({stages_, std::exchange(loop->stages, 1), most_steps(*loop, ranges_).value_or(INT64_MAX)});
        const bool counted = !loop->begin.reads_data() && !loop->end.reads_data();
        const Block prologue = stages_ > 1 && counted && !is_nest(*stmt) ? pipeline(*loop, repeats) : Block();
        block.insert(stmt, prologue.begin(), prologue.end());
        return true;
      }
      if (is_nest(*stmt)) continue;
      bool found = false;
      for_each_block(*stmt, [&](Block& inner) { found = found || find_loop(inner, repeats || loop != nullptr); });
      if (found) return true;
    }
    return false;
  }

  // Nothing writes the array, and the tile is for the rest of this step alone, which only reads it.
  bool can_run_ahead(const TileCopy& copy, Block rest) const {
    const std::string& tile = copy.tile.name;
    bool viewed = false;
    walk(rest, [&](Stmt& stmt) { viewed = viewed || buffers_placed(stmt).contains(tile); });
    const auto& parameters = original_.parameters;
    return std::ranges::any_of(parameters, [&](const Parameter& it) { return name_of(it) == copy.array.name; }) &&
           !aliases_.of(original_.body).writes.contains(copy.array.name) && !viewed &&
           !aliases_.of(rest).writes.contains(tile) && mentions(original_.body, tile) == mentions(rest, tile) + 1;
  }

  // An arrival counts its phases from the start of the kernel, so it serves a loop that runs once.
  bool start_ahead(const TileCopy& copy, const Expr& stage, bool repeats) {
    std::optional<Stmt> started;
    if (gpu_.bulk_copies && !repeats) started = in_bulk(copy, stage, arrival(stage));
    if (started) {
      bulk_.push_back(*started);
      bulk_bytes_ += bytes_of(copy.tile);
      return true;
    }
    started = in_vectors(copy, stage, gpu_);
    if (started) vectors_.push_back(*started);
    return started.has_value();
  }

  // Takes the copies out of the loop's body.
  void take_copies(For& loop, const Expr& stage, bool repeats) {
    Bindings lets;
    std::set<std::string> local;  // what the body declares, and a copy cannot take along
    Block kept;
    for (auto stmt = loop.body.begin(); stmt != loop.body.end(); ++stmt) {
      Block own{*stmt};
      substitute(own, lets);
      const bool movable = !conflict({names_used_in(own)}, {{}, local});
      const auto* let = std::get_if<Let>(&own.front());
      if (let != nullptr && movable && !let->value.reads_data()) {
        lets[let->name] = let->value;
      } else if (const std::string* name = declared_name(*stmt)) {
        local.insert(*name);
      }
      std::optional<TileCopy> copy;
      if (movable && is_nest(*stmt)) copy = as_tile_copy(nest_of(own.front(), ranges_), buffers_, ranges_);
      if (copy) copy->alignment = alignments_.at(copy->array.name);
      if (copy && can_run_ahead(*copy, {stmt + 1, loop.body.end()}) && start_ahead(*copy, stage, repeats)) {
        tiles_.insert(copy->tile.name);
      } else {
        kept.push_back(*stmt);
      }
    }
    loop.body = std::move(kept);
  }

  Slice arrival(const Expr& stage) const { return {arrivals_, {stage}, Scalar::u64}; }

  // The copies of the step that is so many after the loop's own. A group is committed even if it is empty, so that a
  // wait can count them.
  Block copies(const For& loop, const Expr& stage, int64_t ahead) const {
    Block started;
    if (!bulk_.empty()) started.emplace_back(Intrinsic{Primitive::expect_bytes, {arrival(stage)}, {bulk_bytes_}});
    append(started, bulk_);
    append(started, vectors_);
    Block block{If{less(variable(loop.variable), loop.end), std::move(started)}};
    substitute(block, {{loop.variable, variable(loop.variable) + ahead}});
    if (!vectors_.empty()) block.emplace_back(Intrinsic{Primitive::commit_copies});
    return block;
  }

  // Returns what must come before the loop.
  Block pipeline(For& loop, bool repeats) {
    const Expr step = variable(loop.variable) - loop.begin;
    const Expr stage = step % stages_;
    take_copies(loop, stage, repeats);
    if (tiles_.empty()) return {};
    change_accesses(loop.body, [&](const std::string& name, Index& index) {
      if (tiles_.contains(name)) index.insert(index.begin(), stage);
    });

    Block head;
    if (!vectors_.empty()) head.emplace_back(Intrinsic{Primitive::await_copies, {}, {stages_ - 2}});
    if (!bulk_.empty()) head.emplace_back(Intrinsic{Primitive::await_arrival, {arrival(stage)}, {step / stages_ % 2}});
    head.emplace_back(Barrier{});
    append(head, copies(loop, stage, stages_ - 1));
    loop.body.insert(loop.body.begin(), head.begin(), head.end());

    Block prologue;
    if (!bulk_.empty()) {
      prologue = loops_over({{loop.variable, stages_}},
                            {Intrinsic{Primitive::start_arrival, {arrival(variable(loop.variable))}}});
    }
    // The last steps of the loop's previous run may still be reading.
    if (!bulk_.empty() || repeats) prologue.emplace_back(Barrier{});
    prologue.emplace_back(For{loop.variable, loop.begin, loop.begin + (stages_ - 1), copies(loop, stage, 0)});
    return prologue;
  }

  Function& kernel_;
  const Function original_;
  const Alignments& alignments_;
  int64_t stages_;
  const Gpu& gpu_;
  Buffers buffers_;
  Aliases aliases_;
  FreshNames names_;
  Ranges ranges_;
  std::string arrivals_ = names_.like("arrivals");

  std::set<std::string> tiles_;
  Block vectors_;
  Block bulk_;
  Bytes bulk_bytes_ = 0;
};

// Returns whether a loop asked for it.
bool pipeline_next_loop(const Module& module, Function& kernel, const Alignments& alignments, Bytes room,
                        const Gpu& gpu) {
  for (int64_t stages = INT64_MAX;; --stages) {
    Function pipelined = kernel;
    stages = Pipeliner(module, pipelined, alignments, stages, gpu).run();
    Function ordered = pipelined;
    place_barriers(module, ordered);
    if (stages > 1 && workgroup_bytes(ordered, gpu) > room) continue;
    kernel = std::move(pipelined);
    return stages > 0;
  }
}

}  // namespace
}  // namespace gpu

Module prefetch(Module module, const Target& target) {
  const Gpu& machine = gpu_of(target);
  if (!machine.async_copies || std::ranges::none_of(module.functions, gpu::has_stages)) return module;
  const std::map<std::string, gpu::Alignments> alignments = gpu::alignments_in(module, machine.vector_bytes);
  gpu::for_each_unpartitioned(module, [&](Function& kernel) {
    if (!gpu::has_stages(kernel)) return;
    gpu::hoist_allocations(module, kernel);
    const Bytes room = gpu::workgroup_room(kernel, gpu::fragments_of_promoted(module, kernel, machine));
    while (gpu::pipeline_next_loop(module, kernel, alignments.at(kernel.name), room, machine)) {
    }
  });
  return simplify(std::move(module), target);
}

}  // namespace weir

#include "weir/backend/gpu/passes/nests.h"

#include <algorithm>
#include <utility>

#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/ir/simplify.h"
#include "weir/ir/trip_count.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/support/error.h"

namespace weir::gpu {
namespace {

constexpr int64_t kLongestLoop = 1 << 30;

const For* as_spread_loop(const Stmt& stmt) {
  const auto* loop = std::get_if<For>(&stmt);
  const bool spread =
      loop != nullptr && (loop->kind == Loop::parallel || loop->kind == Loop::vector || loop->kind == Loop::reduce);
  return spread ? loop : nullptr;
}

// A wait, or the end of a group of copies, which each thread runs for itself.
bool is_for_each_thread(const Stmt& stmt) {
  const auto* intrinsic = std::get_if<Intrinsic>(&stmt);
  return intrinsic != nullptr && traits_of(intrinsic->primitive).written == 0;
}

// Whether something in it concerns all threads.
bool is_collective(const Stmt& stmt) {
  const auto* allocate = std::get_if<Allocate>(&stmt);
  bool found = as_spread_loop(stmt) != nullptr || std::holds_alternative<Barrier>(stmt) || is_for_each_thread(stmt) ||
               (allocate != nullptr && allocate->buffer.memory == Memory::workgroup);
  for_each_block(stmt, [&](const Block& inner) { found = found || std::ranges::any_of(inner, is_collective); });
  return found;
}

void visit_nests(Block& block, Ranges& ranges, bool repeats, const std::function<void(Stmt&, ParallelNest)>& on_nest,
                 const std::function<void(const Stmt&)>& on_uniform) {
  for (Stmt& stmt : block) {
    if (is_nest(stmt)) {
      ParallelNest nest = nest_of(stmt, ranges);
      nest.repeats = repeats;
      on_nest(stmt, std::move(nest));
      continue;
    }
    learn_range(stmt, ranges);
    if (on_uniform) on_uniform(stmt);
    for_each_block(stmt, [&](Block& inner) {
      visit_nests(inner, ranges, repeats || std::holds_alternative<For>(stmt), on_nest, on_uniform);
    });
  }
}

struct Hoister {
  Ranges ranges;
  std::vector<Buffer> buffers;

  // Appends the block to `out`.
  void run(Block block, Block& out) {
    for (Stmt& stmt : block) {
      learn_range(stmt, ranges);
      if (auto* allocate = std::get_if<Allocate>(&stmt)) {
        buffers.push_back(at_largest(allocate->buffer, ranges));
        run(std::move(allocate->body), out);
        continue;
      }
      if (!is_nest(stmt)) for_each_block(stmt, [&](Block& inner) { run(std::exchange(inner, {}), inner); });
      out.push_back(std::move(stmt));
    }
  }
};

}  // namespace

std::optional<int64_t> most_steps(const For& loop, const Ranges& ranges) {
  if (loop.begin.reads_data() || loop.end.reads_data()) return std::nullopt;
  const int64_t most = most_between(loop.begin, loop.end, ranges);
  return most < kLongestLoop ? std::optional(most) : std::nullopt;
}

bool is_nest(const Stmt& stmt) {
  if (std::holds_alternative<For>(stmt) || std::holds_alternative<If>(stmt)) {
    return as_spread_loop(stmt) != nullptr || !is_collective(stmt);
  }
  if (std::holds_alternative<Intrinsic>(stmt)) return !is_for_each_thread(stmt);
  return std::holds_alternative<Store>(stmt) || std::holds_alternative<Call>(stmt);
}

ParallelNest nest_of(const Stmt& stmt, Ranges ranges) {
  ParallelNest nest{.body = {stmt}};
  std::vector<Expr> guards;
  while (nest.body.size() == 1) {
    const For* next = as_spread_loop(nest.body.front());
    const std::optional<int64_t> steps = next != nullptr ? most_steps(*next, ranges) : std::nullopt;
    if (!steps || (next->kind != Loop::reduce && nest.parallel < nest.axes.size())) break;
    For loop = std::get<For>(std::move(nest.body.front()));
    const Axis& axis = nest.axes.emplace_back(Axis{loop.variable, std::max<int64_t>(*steps, 1)});
    nest.parallel += loop.kind == Loop::reduce ? 0 : 1;
    nest.body = std::move(loop.body);
    ranges = ranges_of({axis}, std::move(ranges));
    const Expr position = loop.begin + variable(axis.name);
    for (const Expr& guard : conjuncts(simplify(less(position, loop.end), ranges))) guards.push_back(guard);
    if (loop.begin != Expr(0)) substitute(nest.body, {{axis.name, position}});
  }
  if (!guards.empty()) nest.body = {If{conjunction(guards), nest.body}};
  return nest;
}

void for_each_nest(Function& kernel, const std::function<void(Stmt&, ParallelNest)>& on_nest,
                   const std::function<void(const Stmt&)>& on_uniform) {
  Ranges ranges = ranges_of(grid_of(kernel));
  visit_nests(workgroup_of(kernel), ranges, false, on_nest, on_uniform);
}

std::vector<Buffer> peel_allocations(Block& block) {
  std::vector<Buffer> buffers;
  while (block.size() == 1 && std::holds_alternative<Allocate>(block.front())) {
    Allocate allocate = std::get<Allocate>(std::move(block.front()));
    buffers.push_back(std::move(allocate.buffer));
    block = std::move(allocate.body);
  }
  return buffers;
}

Block allocating(const std::vector<Buffer>& buffers, Block body) {
  for (auto buffer = buffers.rbegin(); buffer != buffers.rend(); ++buffer) {
    Stmt allocate = Allocate{*buffer, std::exchange(body, {})};
    body.push_back(std::move(allocate));
  }
  return body;
}

void hoist_allocations(const Module& module, Function& kernel) {
  rename_repeated(module, kernel);
  Hoister hoister{ranges_of(grid_of(kernel))};
  Block& statements = workgroup_of(kernel);
  Block body;
  hoister.run(std::move(statements), body);
  statements = allocating(hoister.buffers, std::move(body));
  rename_hiding(module, kernel);
}

void for_each_unpartitioned(Module& module, const std::function<void(Function&)>& change) {
  for (Function& function : module.functions) {
    if (function.kernel && threads_of(function) == nullptr)
      at_place("kernel " + function.name, [&] { change(function); });
  }
}

}  // namespace weir::gpu

#include "weir/backend/gpu/passes/promote.h"

#include <algorithm>
#include <utility>

#include "weir/backend/gpu/passes/barriers.h"
#include "weir/backend/gpu/passes/inference.h"
#include "weir/backend/gpu/passes/products.h"
#include "weir/backend/gpu/passes/temporaries.h"
#include "weir/backend/gpu/passes/workgroup_arena.h"
#include "weir/ir/kernel.h"
#include "weir/ir/linear.h"
#include "weir/passes/names.h"
#include "weir/passes/ranges.h"
#include "weir/support/error.h"

namespace weir {
namespace gpu {
namespace {

// A thread's array that is indexed by data lies in slow memory whatever its size, but the room there is limited too.
constexpr Bytes kLargestStepScratch = 4096;

// What one step of a nest allocates is private, or, if it is large, a slice of a buffer for all steps.
void place_step_scratch(const Module& module, Function& kernel) {
  FreshNames names(module, kernel);
  Ranges ranges;
  walk(kernel.body, [&](Stmt& stmt) {
    learn_range(stmt, ranges);
    if (auto* allocate = std::get_if<Allocate>(&stmt)) allocate->buffer = at_largest(allocate->buffer, ranges);
  });
  std::vector<Buffer> pools;
  for_each_nest(kernel, [&](Stmt& whole, const ParallelNest& nest) {
    std::vector<For*> loops;
    for (Stmt* stmt = &whole; loops.size() < nest.axes.size(); stmt = &loops.back()->body.front()) {
      loops.push_back(&std::get<For>(*stmt));
      if (loops.back()->body.empty()) return;
    }
    Index step;
    for (const For* loop : loops) step.push_back(variable(loop->variable) - loop->begin);
    const std::function<void(Block&)> place = [&](Block& block) {
      for (Stmt& stmt : block) {
        for_each_block(stmt, place);
        auto* allocate = std::get_if<Allocate>(&stmt);
        if (allocate == nullptr || allocate->buffer.memory != Memory::global) continue;
        if (bytes_of(allocate->buffer) <= kLargestStepScratch) {
          allocate->buffer.memory = Memory::registers;
          continue;
        }
        const int64_t elements = element_count(shape_of(allocate->buffer));
        const int64_t all = checked_multiply(elements, element_count(shape_of(nest.axes)));
        if (all > INT32_MAX)
          fail("{}, for each step of its loops, is more than an index can reach", allocate->buffer.name);
        const Buffer& pool =
            pools.emplace_back(Buffer{names.like(allocate->buffer.name + "_steps"), allocate->buffer.type, {all}});
        Block body = std::move(allocate->body);
        body.insert(body.begin(), View{allocate->buffer, {pool.name, flatten(step, shape_of(nest.axes)) * elements}});
        stmt = If{integer(Scalar::boolean, 1), std::move(body)};
      }
    };
    for_each_block(whole, place);
  });
  workgroup_of(kernel) = allocating(pools, std::move(workgroup_of(kernel)));
}

// Calls `change` on the buffers at the top of the workgroup's statements.
void change_buffers(Function& kernel, const std::function<void(Buffer&)>& change) {
  Block& statements = workgroup_of(kernel);
  std::vector<Buffer> buffers = peel_allocations(statements);
  std::ranges::for_each(buffers, change);
  statements = allocating(buffers, std::move(statements));
}

void choose_memories(Module& module, Function& kernel, const Gpu& gpu) {
  std::set<std::string> held;
  std::map<std::string, Bytes> undeclared;
  change_buffers(kernel, [&](const Buffer& buffer) {
    if (buffer.memory != Memory::workgroup) held.insert(buffer.name);
    if (buffer.memory == Memory::global) undeclared[buffer.name] = bytes_of(buffer);
  });
  std::variant<Fragments, Obstacle> inferred = infer_fragments(module, kernel, held, gpu);
  while (const auto* obstacle = std::get_if<Obstacle>(&inferred)) {
    if (!undeclared.contains(obstacle->buffer)) fail("{} cannot be private: {}", obstacle->buffer, obstacle->reason);
    held.erase(obstacle->buffer);
    inferred = infer_fragments(module, kernel, held, gpu);
  }
  std::set<std::string> viewed;
  walk(kernel.body, [&](Stmt& stmt) { viewed.merge(buffers_placed(stmt)); });
  change_buffers(kernel, [&](Buffer& buffer) {
    buffer.memory = held.contains(buffer.name) ? Memory::registers : Memory::workgroup;
    if (buffer.memory == Memory::registers) undeclared.erase(buffer.name);
    if (buffer.memory == Memory::registers || buffer.shape.size() < 2 || viewed.contains(buffer.name)) return;
    buffer.shape.back() = aligned_row(shape_of(buffer).back(), buffer.type.scalar, gpu);
  });

  const Bytes room = workgroup_room(kernel, std::get<Fragments>(inferred));
  while (!undeclared.empty()) {
    Function ordered = kernel;
    place_barriers(module, ordered);
    if (workgroup_bytes(ordered, gpu) <= room) return;
    const auto largest = std::ranges::max_element(undeclared, {}, [](const auto& entry) { return entry.second; });
    push_out(module, kernel, largest->first);
    undeclared.erase(largest);
  }
}

// Where the threads are written out, a buffer's place says who shares it.
void place_by_position(Block& block, Memory memory, Ranges& ranges) {
  for (Stmt& stmt : block) {
    learn_range(stmt, ranges);
    if (auto* allocate = std::get_if<Allocate>(&stmt)) {
      allocate->buffer = at_largest(allocate->buffer, ranges);
      if (allocate->buffer.memory == Memory::global) allocate->buffer.memory = memory;
    }
    const auto* loop = std::get_if<For>(&stmt);
    const Memory inside = loop != nullptr && loop->kind == Loop::threads ? Memory::registers : memory;
    for_each_block(stmt, [&](Block& inner) { place_by_position(inner, inside, ranges); });
  }
}

}  // namespace
}  // namespace gpu

Module promote(Module module, const Target& target) {
  const Gpu& machine = gpu_of(target);
  gpu::pull_in_temporaries(module, machine);
  gpu::for_each_unpartitioned(module, [&](Function& kernel) {
    gpu::hoist_allocations(module, kernel);
    gpu::serialise_plain_products(module, kernel, machine);
    gpu::place_step_scratch(module, kernel);
    gpu::choose_memories(module, kernel, machine);
  });
  for (Function& function : module.functions) {
    Ranges ranges;
    if (function.kernel) gpu::place_by_position(function.body, Memory::workgroup, ranges);
  }
  return module;
}

}  // namespace weir

#include "weir/backend/gpu/passes/barriers.h"

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/nests.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/passes/names.h"

namespace weir {
namespace gpu {
namespace {

// What the neighbours of some statements need to know about them.
struct Exposure {
  Accesses head;       // what may happen before their first barrier
  Accesses tail;       // and after their last
  bool waits = false;  // whether they always reach one
};

bool starts_copies(const Block& nest) {
  return holds(nest, Primitive::copy_async) || holds(nest, Primitive::copy_bulk) ||
         holds(nest, Primitive::expect_bytes);
}

class BarrierPlacer {
 public:
  BarrierPlacer(const Module& module, const Function& kernel)
      : aliases_(kernel), buffers_(buffers_of(module, kernel)) {}

  // `pending` has happened since the last barrier.
  Exposure place(Block& block, const Accesses& pending) const {
    Exposure all;
    Accesses since = pending;
    Accesses by_any_thread = pending;  // the part of it that is not the first thread's alone
    Block out;
    const auto follow = [&](const Exposure& next) {
      if (!all.waits) all.head.add(next.head);
      if (next.waits) all.tail = since = by_any_thread = {};
      all.tail.add(next.tail);
      since.add(next.tail);
      all.waits = all.waits || next.waits;
    };
    for (Stmt& stmt : block) {
      const Exposure own = exposure_of(stmt);
      const bool alone = runs_in_first_thread(stmt);
      if (conflict(alone ? by_any_thread : since, own.head)) {
        out.emplace_back(Barrier{});
        follow({.waits = true});
      }
      follow(own);
      if (!alone) by_any_thread.add(own.tail);
      out.push_back(std::move(stmt));
    }
    block = std::move(out);
    return all;
  }

 private:
  Accesses shared(Accesses accesses) const {
    const auto unshared = [&](const std::string& name) {
      const auto found = buffers_.find(name);
      return found == buffers_.end() || found->second.memory == Memory::registers;
    };
    std::erase_if(accesses.reads, unshared);
    std::erase_if(accesses.writes, unshared);
    return accesses;
  }

  // A nest without axes does, unless other threads repeat it for their copies of a private buffer.
  bool runs_in_first_thread(const Stmt& stmt) const {
    const auto* loop = std::get_if<For>(&stmt);
    if (!is_nest(stmt) || (loop != nullptr && loop->kind != Loop::serial && loop->kind != Loop::unrolled)) return false;
    const Accesses accesses = aliases_.of(stmt);
    return shared(accesses) == accesses;
  }

  // Places the barriers that the statement needs within itself.
  Exposure exposure_of(Stmt& stmt) const {
    if (std::holds_alternative<Barrier>(stmt)) return {.waits = true};
    const bool atomic = is_nest(stmt);
    if (atomic && starts_copies({stmt})) return {};
    const Accesses header = shared(atomic ? aliases_.of(stmt) : aliases_.of_header(stmt));
    if (atomic) return {header, header};
    auto* loop = std::get_if<For>(&stmt);
    const bool enters =
        loop == nullptr || as_integer(loop->begin).value_or(INT32_MAX) < as_integer(loop->end).value_or(INT32_MIN);
    const bool has_blocks =
        loop != nullptr || std::holds_alternative<If>(stmt) || std::holds_alternative<Allocate>(stmt);
    Exposure result{header, {}, enters && has_blocks};
    for_each_block(stmt, [&](Block& inner) {
      Exposure own = place(inner, header);
      if (loop != nullptr) own = place(inner, own.tail);
      result.head.add(own.head);
      result.tail.add(own.tail);
      result.waits = result.waits && own.waits;
    });
    if (!result.waits) result.tail.add(header);
    return result;
  }

  Aliases aliases_;
  Buffers buffers_;
};

}  // namespace

void place_barriers(const Module& module, Function& kernel) {
  rename_repeated(module, kernel);
  BarrierPlacer(module, kernel).place(workgroup_of(kernel), {});
}

}  // namespace gpu

Module barriers(Module module, const Target& /*target*/) {
  gpu::for_each_unpartitioned(module, [&](Function& kernel) { gpu::place_barriers(module, kernel); });
  return module;
}

}  // namespace weir

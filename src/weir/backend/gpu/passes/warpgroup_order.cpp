#include "weir/backend/gpu/passes/warpgroup_order.h"

#include <algorithm>

#include "weir/backend/gpu/passes/swizzle.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/ir/simplify.h"

namespace weir::gpu {
namespace {

// Whether it runs nothing but these instructions.
bool does_only(std::initializer_list<Primitive> primitives, const Stmt& stmt) {
  bool only = true;
  walk(Block{stmt}, [&](const Stmt& it) {
    const auto* intrinsic = std::get_if<Intrinsic>(&it);
    const auto* let = std::get_if<Let>(&it);
    only = only && (intrinsic != nullptr ? std::ranges::count(primitives, intrinsic->primitive) > 0
                    : let != nullptr     ? !let->value.reads_data()
                                         : std::holds_alternative<For>(it) || std::holds_alternative<If>(it) ||
                                           std::holds_alternative<Comment>(it));
  });
  return only;
}

bool only_waits(const Stmt& stmt) {
  return std::holds_alternative<Barrier>(stmt) || does_only({Primitive::await_copies, Primitive::await_arrival}, stmt);
}

bool only_copies(const Stmt& stmt) {
  return does_only({Primitive::copy_async, Primitive::commit_copies, Primitive::expect_bytes, Primitive::copy_bulk},
                   stmt);
}

// The loop ends in the product.
std::optional<Block> overlapped(For loop, const ProductWork& product) {
  Block& body = loop.body;
  body.pop_back();
  auto copies = std::ranges::find_if_not(body, only_waits);
  if (copies == body.end() || !std::all_of(copies, body.end(), only_copies)) return std::nullopt;
  copies = std::stable_partition(copies, body.end(), [](const Stmt& it) { return std::holds_alternative<Let>(it); });
  Block running = product.multiply;
  const Stmt fence = running.front();  // ptxas wants one before the last commit too, although that is empty
  const Stmt wait = running.back();
  std::get<Intrinsic>(running.back()).primitive = Primitive::warpgroup_await_earlier;
  running.emplace_back(Barrier{});
  body.insert(copies, running.begin(), running.end());
  return product.around({std::move(loop), fence, wait});
}

// What a thread writes to a tile is a barrier away from the product that reads it, and needs a fence before that
// barrier. One fence serves a whole loop in which no thread writes any.
void fence_barriers(Block& block, const Accesses& tiles, const Aliases& aliases) {
  Block out;
  for (Stmt& stmt : block) {
    const auto* loop = std::get_if<For>(&stmt);
    const bool quiet = loop != nullptr && loop->kind == Loop::serial && !conflict(tiles, aliases.of(stmt)) &&
                       !holds({stmt}, Primitive::await_copies);
    if (!quiet) for_each_block(stmt, [&](Block& inner) { fence_barriers(inner, tiles, aliases); });
    if (quiet ? threads_meeting(stmt) == kMostThreads : std::holds_alternative<Barrier>(stmt)) {
      out.emplace_back(Intrinsic{Primitive::fence_async});
    }
    out.push_back(std::move(stmt));
  }
  block = std::move(out);
}

}  // namespace

void overlap_products(Block& block, const PlacedProducts& products) {
  for (Stmt& stmt : block) {
    for_each_block(stmt, [&](Block& inner) { overlap_products(inner, products); });
    const auto* loop = std::get_if<For>(&stmt);
    const auto last = loop != nullptr && !loop->body.empty() ? products.find(&loop->body.back()) : products.end();
    if (last == products.end() || !last->second.can_run_on) continue;
    if (std::optional<Block> better = overlapped(*loop, last->second)) stmt = If{conjunction({}), std::move(*better)};
  }
}

void prepare_for_warpgroups(Function& kernel) {
  const std::set<std::string> given = buffers_given_to({Primitive::warpgroup_mma}, kernel);
  const std::set<std::string> in_bulk = buffers_given_to({Primitive::copy_bulk}, kernel);
  Accesses filled_by_threads;
  for (const std::string& name : swizzlable_buffers(kernel)) {
    if (!given.contains(name)) continue;
    swizzle_buffer(kernel, name);
    if (!in_bulk.contains(name)) filled_by_threads.reads.insert(name);
  }
  if (!filled_by_threads.reads.empty()) fence_barriers(kernel.body, filled_by_threads, Aliases(kernel));
}

}  // namespace weir::gpu

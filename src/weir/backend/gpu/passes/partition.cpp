#include "weir/backend/gpu/passes/partition.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "weir/backend/gpu/passes/exchange.h"
#include "weir/backend/gpu/passes/inference.h"
#include "weir/backend/gpu/passes/swizzle.h"
#include "weir/backend/gpu/passes/tensor_cores.h"
#include "weir/backend/gpu/passes/warpgroup_order.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/passes/names.h"
#include "weir/passes/simplify.h"
#include "weir/support/error.h"

namespace weir {
namespace gpu {
namespace {

// A loop over slots that index no private buffer is unrolled while the copies have at most this many nodes, so that
// several loads are in flight.
constexpr int64_t kLargestUnrolled = 1000;
constexpr int64_t kWidestTile = 32;

int64_t nodes_in(const Block& block) {
  int64_t nodes = 1;
  walk(block, [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { nodes += e.size(); }); });
  return nodes;
}

// What the nests of one kernel have in common.
struct Team {
  const Target& target;
  const Gpu& gpu;
  const Fragments& fragments;
  const Buffers& buffers;
  Aliases aliases;
  FreshNames& names;
  Axis thread;
  std::vector<Buffer> exchange_buffers;
};

class NestPartitioner {
 public:
  NestPartitioner(Team& team, ParallelNest nest, const Fragment& fragment)
      : team_(team),
        nest_(std::move(nest)),
        fragment_(fragment),
        round_{team.names.like("round"), rounds_of(fragment, team.gpu)} {
    const auto named = [&](const Digit& digit, const char* role) {
      return variable(team_.names.like((digit.axis ? nest_.axes[*digit.axis].name : "replica") + role));
    };
    for (const Digit& digit : fragment.thread) holder_.thread.push_back(named(digit, "_thread"));
    for (const Digit& digit : fragment.slot) holder_.slot.push_back(named(digit, "_slot"));
    element_ = element_of(fragment_, holder_);
    walk(nest_.body, [](Stmt& stmt) {
      auto* loop = std::get_if<For>(&stmt);
      if (loop != nullptr && loop->kind != Loop::unrolled) loop->kind = Loop::serial;
    });
  }

  Block run() && {
    const Exchange exchange = exchange_for(fragment_, nest_.parallel, team_.gpu);
    if (exchange.shuffled != 0 || !exchange.stored.empty()) return across_threads(exchange);
    return in_each_thread(with_one_writer(std::move(nest_.body), fragment_), nest_.axes.size());
  }

 private:
  // Each thread reduces its own slots, then the partners combine, and then the result goes where the nest wanted it.
  Block across_threads(const Exchange& exchange) {
    AxisMap kept(nest_.parallel);
    std::iota(kept.begin(), kept.end(), size_t{0});
    const Fragment results = results_of(fragment_, nest_.parallel);
    Reductions reductions =
        split_reductions(nest_, slot_in(results, kept), slots_in(results), team_.names, team_.target);

    Block body = start_reductions(reductions.partials, team_.names);
    append(body, in_each_thread(std::move(nest_.body), nest_.axes.size()));
    append(body, combine_partials(reductions.partials, exchange, {team_.thread.name, threads_in(fragment_)},
                                  team_.names, team_.exchange_buffers, nest_.repeats));
    Fragment finishing = fragment_;
    for (Digit& digit : finishing.thread) digit.axis = digit.axis < nest_.parallel ? digit.axis : std::nullopt;
    append(body, in_each_thread(with_one_writer(std::move(reductions.finish), finishing), nest_.parallel));
    for (const Partial& partial : reductions.partials) body = allocating({partial.buffer}, std::move(body));
    return body;
  }

  // Replicas all write their own registers, but only the first writes memory that they share.
  Block with_one_writer(Block body, const Fragment& fragment) const {
    if (!is_replicated(fragment)) return body;
    const Expr first = equal(replica_of(fragment, holder_), 0);
    const auto holds = [&](const Stmt& stmt) {
      const auto* store = std::get_if<Store>(&stmt);
      return store != nullptr && team_.fragments.buffers.contains(store->buffer);
    };
    bool any_held = false;
    walk(std::as_const(body), [&](const Stmt& stmt) { any_held = any_held || holds(stmt); });
    if (!any_held) return {If{first, std::move(body)}};
    const auto is_shared = [&](const std::string& owner) {
      return team_.buffers.at(owner).memory != Memory::registers;
    };
    const std::function<void(Block&)> guard = [&](Block& block) {
      for (Stmt& stmt : block) {
        for_each_block(stmt, guard);
        const auto* store = std::get_if<Store>(&stmt);
        if (store != nullptr && std::ranges::any_of(team_.aliases.owners(store->buffer), is_shared)) {
          stmt = If{first, {stmt}};
        }
      }
    };
    guard(body);
    return body;
  }

  // The position in a thread's part of a buffer whose axes are these of the nest.
  Expr slot_in(const Fragment& buffer, const AxisMap& axes) {
    Index digits{variable(round_.name)};
    Shape extents = extents_of(buffer.slot);
    extents.insert(extents.begin(), round_.extent);
    for (const Digit& digit : buffer.slot) {
      const auto own = std::ranges::find(fragment_.slot, Digit{axes[digit.axis.value()], digit.extent, digit.step});
      ensure(own != fragment_.slot.end(), "a buffer's fragment is a projection of its nests'");
      digits.push_back(holder_.slot[own - fragment_.slot.begin()]);
    }
    for (const Expr& digit : digits) indexing_.insert(digit.name());
    return flatten(digits, extents);
  }

  // Runs the body at each of a thread's elements, on the first `rank` axes.
  Block in_each_thread(Block body, size_t rank) {
    change_accesses(body, [&](const std::string& name, Index& index) {
      const auto held = team_.fragments.buffers.find(name);
      if (held != team_.fragments.buffers.end())
        index = {slot_in(held->second, axes_in(index, held->second.shape, nest_).value())};
    });
    Bindings position;
    for (size_t axis = 0; axis < rank; ++axis) position[nest_.axes[axis].name] = element_[axis];
    substitute(body, position);
    int64_t nodes = nodes_in(body);
    body = guarded(inside(rank), std::move(body));

    const auto repeat = [&](const Axis& axis, bool in_tile) {
      const bool unrolled = in_tile || indexing_.contains(axis.name) || nodes * axis.extent <= kLargestUnrolled;
      nodes = unrolled ? nodes * axis.extent : kLargestUnrolled;
      body = loops_over({axis}, std::move(body), unrolled ? Loop::unrolled : Loop::serial);
    };
    for (const bool in_tile : {true, false}) {
      for (size_t i = fragment_.slot.size(); i-- > 0;) {
        const Digit& digit = fragment_.slot[i];
        const bool tiles = digit.step == 1 && digit.extent <= kWidestTile;
        if (digit.axis < rank && tiles == in_tile)
          repeat({holder_.slot[i].name(), digit.extent}, tiles && nodes < kLargestUnrolled * kWidestTile);
      }
    }

    const Expr number = variable(round_.name) * team_.gpu.threads + variable(team_.thread.name);
    const Index digits = unflatten(number, extents_of(fragment_.thread));
    // Without names in between, the simplifier sees that a copy's rounds are a constant apart, even in a swizzled tile.
    const bool copies = holds(body, Primitive::copy_async);
    for (size_t i = digits.size(); i-- > 0;) {
      if (copies) {
        substitute(body, {{holder_.thread[i].name(), digits[i]}});
      } else {
        body.insert(body.begin(), Let{holder_.thread[i].name(), digits[i]});
      }
    }
    body = guarded(simplify(less(number, threads_in(fragment_)), ranges_of({round_, team_.thread})), std::move(body));
    repeat(round_, round_.extent == 1);
    return body;
  }

  // What a ragged fragment needs.
  Expr inside(size_t rank) const {
    Ranges ranges;
    for (size_t i = 0; i < holder_.thread.size(); ++i)
      ranges[holder_.thread[i].name()] = {0, fragment_.thread[i].extent - 1};
    for (size_t i = 0; i < holder_.slot.size(); ++i) ranges[holder_.slot[i].name()] = {0, fragment_.slot[i].extent - 1};
    std::vector<Expr> conditions;
    for (size_t axis = 0; axis < rank; ++axis) conditions.push_back(less(element_[axis], fragment_.shape[axis]));
    return simplify(conjunction(conditions), ranges);
  }

  Team& team_;
  ParallelNest nest_;
  const Fragment& fragment_;
  Axis round_;
  Holder holder_;
  Index element_;
  std::set<std::string> indexing_;  // the variables that index private buffers, and so must be unrolled
};

// A thread's vector must be aligned to its whole size, and a workgroup's need not. So each goes to memory lane by lane,
// and `coalesce` joins again what it finds aligned.
void split_vector_accesses(Block& block, const Buffers& buffers, FreshNames& names) {
  const auto spans = [&](const std::string& buffer, Type type) {
    return type.lanes > 1 && buffers.at(buffer).type.lanes == 1;
  };
  const auto lane_index = [](Index index, int lane) {
    index.back() = index.back() + lane;
    return index;
  };
  const auto split_load = [&](const Expr& e) {
    if (e.op() != Op::load || !spans(e.name(), e.type())) return e;
    std::vector<Expr> lanes(e.type().lanes);
    for (int lane = 0; lane < e.type().lanes; ++lane) {
      lanes[lane] = load(e.type().scalar, e.name(), lane_index(e.args(), lane));
    }
    return apply(Op::vector, std::move(lanes));
  };
  for (Stmt& stmt : block) {
    for_each_block(stmt, [&](Block& inner) { split_vector_accesses(inner, buffers, names); });
    for_each_expr(stmt, [&](Expr& e) { e = transform(e, split_load); });
    auto* store = std::get_if<Store>(&stmt);
    if (store == nullptr || !spans(store->buffer, store->value.type())) continue;
    Block stores;
    const auto named = [&](const Expr& e) {
      const std::string name = names.like(store->buffer);
      stores.emplace_back(Let{name, e});
      return variable(name, e.type());
    };
    const Expr value = named(store->value);
    for (Expr& e : store->index) e = e.reads_data() ? named(e) : e;
    for (int lane = 0; lane < value.type().lanes; ++lane) {
      stores.emplace_back(
          Store{store->buffer, lane_index(store->index, lane), apply(Op::lane, std::vector<Expr>{value, lane})});
    }
    stmt = If{conjunction({}), std::move(stores)};
  }
}

void partition_kernel(const Module& module, Function& kernel, const Target& target) {
  hoist_allocations(module, kernel);
  const Buffers buffers = buffers_of(module, kernel);
  const Fragments fragments = fragments_of_promoted(module, kernel, gpu_of(target));
  const Gpu& gpu = fragments.gpu;

  int64_t busiest = 1;
  for (const Fragment& fragment : fragments.nests) busiest = std::max(busiest, threads_in(fragment));
  FreshNames names(module, kernel);
  Team team{target,
            gpu,
            fragments,
            buffers,
            Aliases(kernel),
            names,
            {names.like("thread"), std::min(gpu.threads, round_up(busiest, kWarp))}};
  const ProductSetting setting{gpu, buffers, fragments.buffers, swizzlable_buffers(kernel), names, team.thread};
  Block start;
  PlacedProducts products;
  size_t next = 0;
  for_each_nest(kernel, [&](Stmt& stmt, ParallelNest nest) {
    if (const auto tiles = fragments.tiles.find(next); tiles != fragments.tiles.end()) {
      const Product product = as_product(nest, team.aliases, gpu).value();
      append(start, start_spare_sums(product, tiles->second, setting));
      const ProductWork& work = products[&stmt] = on_tensor_cores(product, tiles->second, setting);
      stmt = If{conjunction({}), work.around(work.multiply)};
    } else {
      stmt = If{conjunction({}), NestPartitioner(team, std::move(nest), fragments.nests[next]).run()};
    }
    ++next;
  });

  Block& statements = workgroup_of(kernel);
  overlap_products(statements, products);
  split_vector_accesses(statements, buffers, names);

  std::vector<Buffer> shared;
  std::vector<Buffer> held;
  for (Buffer& buffer : peel_allocations(statements)) {
    (buffer.memory == Memory::registers ? held : shared).push_back(std::move(buffer));
  }
  statements.insert(statements.begin(), start.begin(), start.end());
  shared.insert(shared.end(), team.exchange_buffers.begin(), team.exchange_buffers.end());
  for (Buffer& buffer : held) {
    const auto found = fragments.buffers.find(buffer.name);
    buffer.shape = {found == fragments.buffers.end() ? 0 : rounds_of(found->second, gpu) * slots_in(found->second)};
  }
  statements = allocating(shared, loops_over({team.thread}, allocating(held, std::move(statements)), Loop::threads));
  prepare_for_warpgroups(kernel);
}

}  // namespace
}  // namespace gpu

// The simplifier opens the blocks and the one-step loops, and reduces the indices.
Module partition(Module module, const Target& target) {
  gpu::for_each_unpartitioned(module, [&](Function& kernel) { gpu::partition_kernel(module, kernel, target); });
  return simplify(std::move(module), target);
}

}  // namespace weir

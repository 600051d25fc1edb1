#include "weir/backend/gpu/passes/exchange.h"

#include <algorithm>
#include <bit>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/support/error.h"
#include "weir/target/idioms.h"

namespace weir::gpu {
namespace {

// The operation with which a store's value would combine terms.
Op combination_of(const Expr& value) { return value.op() == Op::min || value.op() == Op::max ? value.op() : Op::add; }

// The value with `partial` in place of `old`, if it only combines terms into that.
std::optional<Expr> redirected(const Expr& value, Op combine, const Expr& old, const Expr& partial) {
  if (value == old) return partial;
  std::vector<size_t> positions;
  if (value.op() == combine) positions = {0, 1};
  if (combine == Op::add && value.op() == Op::sub) positions = {0};
  if (combine == Op::add && value.op() == Op::fma) positions = {2};
  for (const size_t position : positions) {
    const std::optional<Expr> operand = redirected(value.arg(position), combine, old, partial);
    if (!operand) continue;
    std::vector<Expr> operands = value.args();
    operands[position] = *operand;
    return with_args(value, std::move(operands));
  }
  return std::nullopt;
}

struct ReductionSplitter {
  using Conditions = std::vector<Expr>;

  const Expr& slot;
  int64_t slots;
  FreshNames& names;
  const Target& target;
  std::set<std::string> stepwise;  // what differs from one step of the reduction to the next
  Reductions result;
  std::set<std::string> targets;

  bool is_stepwise(const Expr& e) const {
    bool found = false;
    weir::visit(e, [&](const Expr& node) { found = found || stepwise.contains(node.name()); });
    return found;
  }

  // A result that no step reaches may not exist, so its store keeps the conditions that all of its steps have.
  void split(Block& block, const Conditions& reached) {
    for (Stmt& stmt : block) {
      if (const std::string* name = declared_name(stmt)) stepwise.insert(*name);
      if (std::holds_alternative<View>(stmt)) fail("a `for reduce` cannot hold a view");
      if (auto* store = std::get_if<Store>(&stmt); store != nullptr && !stepwise.contains(store->buffer)) {
        split(*store, reached);
      }
      auto* branch = std::get_if<If>(&stmt);
      if (branch == nullptr) {
        for_each_block(stmt, [&](Block& inner) { split(inner, reached); });
        continue;
      }
      split(branch->then, narrowed(reached, branch->condition));
      split(branch->otherwise, narrowed(reached, apply(Op::logical_not, {branch->condition})));
    }
  }

  // Some order of the steps keeps any NaN, so a target may use an instruction that always does.
  Expr cheapest_pick(const Expr& plain) const {
    const Expr other = keeping_nan(plain.op(), plain.arg(0), plain.arg(1));
    return match_idiom(target, other) ? other : plain;
  }

  // They stay apart, since an outer one may guard what an inner one loads.
  Conditions narrowed(Conditions reached, const Expr& condition) const {
    Conditions shared = conjuncts(condition);
    std::erase_if(shared, [&](const Expr& e) { return is_stepwise(e); });
    reached.push_back(conjunction(shared));
    return reached;
  }

  void split(Store& store, const Conditions& reached) {
    const Expr old = load(store.value.type(), store.buffer, store.index);
    Buffer buffer{.name = names.like(store.buffer + "_partial"),
                  .type = old.type(),
                  .shape = {slots},
                  .memory = Memory::registers};
    const Expr partial = load(old.type(), buffer.name, {slot});
    const Op combine = combination_of(store.value);
    const std::optional<Expr> value = redirected(store.value, combine, old, partial);
    if (!value || is_stepwise(old) || old.type().lanes > 1) {
      fail(
          "a `for reduce` must store as in {0}[i] = {0}[i] + term, or with min or max, at an index that its steps "
          "share",
          store.buffer);
    }
    Block finish{Store{store.buffer, store.index, apply(combine, old, partial)}};
    for (size_t i = reached.size(); i-- > 0;) finish = guarded(reached[i], std::move(finish));
    append(result.finish, std::move(finish));
    targets.insert(store.buffer);
    const bool picks = combine != Op::add && is_float(old.type().scalar) && value->arg(0) == partial;
    store = {buffer.name, {slot}, picks ? cheapest_pick(*value) : *value};
    result.partials.push_back({std::move(buffer), combine});
  }
};

// The bits of a number that a mask has, side by side.
Expr bits_of(const Expr& number, uint32_t mask) {
  Linear sum;
  for (int64_t weight = 1; mask != 0;) {
    const int low = std::countr_zero(mask);
    const uint32_t values = 1U << std::countr_one(mask >> low);
    sum.add(number / (1 << low) % values, weight);
    weight *= values;
    mask -= (values - 1) << low;
  }
  return to_expr(sum);
}

Block for_each_slot(const Partial& partial, FreshNames& names, const std::function<Stmt(const Expr&)>& body) {
  const Axis slot{names.like("slot"), shape_of(partial.buffer)[0]};
  return loops_over({slot}, {body(variable(slot.name))}, Loop::unrolled);
}

}  // namespace

Reductions split_reductions(ParallelNest& nest, const Expr& slot, int64_t slots, FreshNames& names,
                            const Target& target) {
  ReductionSplitter splitter{slot, slots, names, target};
  for (size_t axis = nest.parallel; axis < nest.axes.size(); ++axis) splitter.stepwise.insert(nest.axes[axis].name);
  splitter.split(nest.body, {});
  walk(nest.body, [&](const Stmt& stmt) {
    for_each_use(stmt, [&](const std::string& name) {
      if (splitter.targets.contains(name)) fail("a `for reduce` reads {}, which it is still combining", name);
    });
  });
  return std::move(splitter.result);
}

Block start_reductions(const std::vector<Partial>& partials, FreshNames& names) {
  Block block;
  for (const Partial& partial : partials) {
    append(block, for_each_slot(partial, names, [&](const Expr& slot) {
             return Store{partial.buffer.name, {slot}, identity_of(partial.combine, partial.buffer.type)};
           }));
  }
  return block;
}

Block combine_partials(const std::vector<Partial>& partials, const Exchange& exchange, const Axis& threads,
                       FreshNames& names, std::vector<Buffer>& buffers, bool repeats) {
  Block block;
  for (uint32_t rest = exchange.shuffled; rest != 0; rest &= rest - 1) {
    for (const Partial& it : partials)
      block.emplace_back(Shuffle{it.combine, it.buffer.name, int64_t{1} << std::countr_zero(rest)});
  }
  const Expr thread = variable(threads.name);
  const Expr takes_part = less(thread, threads.extent);
  uint32_t done = exchange.shuffled;
  for (const uint32_t trip : exchange.stored) {
    const uint32_t others = (threads.extent - 1) & ~(done | trip);
    const int64_t partners = int64_t{1} << std::popcount(trip);
    Block writes;
    Block reads;
    for (const Partial& partial : partials) {
      const Buffer& own = partial.buffer;
      const Buffer& shared =
          buffers.emplace_back(Buffer{.name = names.like("exchange"),
                                      .type = own.type,
                                      .shape = {own.shape[0], int64_t{1} << std::popcount(others), partners},
                                      .memory = Memory::workgroup});
      append(writes, for_each_slot(partial, names, [&](const Expr& slot) {
               return Store{shared.name,
                            {slot, bits_of(thread, others), bits_of(thread, trip)},
                            load(own.type, own.name, {slot})};
             }));
      append(reads, for_each_slot(partial, names, [&](const Expr& slot) {
               const auto from = [&](int64_t partner) {
                 return load(own.type, shared.name, {slot, bits_of(thread, others), partner});
               };
               Expr all = from(0);
               for (int64_t partner = 1; partner < partners; ++partner)
                 all = apply(partial.combine, all, from(partner));
               return Store{own.name, {slot}, all};
             }));
    }
    append(block, guarded(takes_part & equal(bits_of(thread, done), 0), std::move(writes)));
    block.emplace_back(Barrier{});
    append(block, guarded(takes_part, std::move(reads)));
    done |= trip;
  }
  // The next step of a loop around the nest must not overwrite what is still being read. A second trip sees to that.
  if (repeats && exchange.stored.size() == 1) block.emplace_back(Barrier{});
  return block;
}

}  // namespace weir::gpu

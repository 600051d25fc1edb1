#include "weir/lower/tasks.h"

#include "weir/backend/cpu/loops.h"
#include "weir/ir/simplify.h"
#include "weir/support/error.h"

namespace weir {
namespace {

const std::string kBlock = "block";

For* as_loop_over(Stmt& stmt, const std::string& variable) {
  auto* loop = std::get_if<For>(&stmt);
  return loop != nullptr && loop->variable == variable ? loop : nullptr;
}

Expr steps_in(const For& loop) { return simplify(loop.end - loop.begin); }

// Each loop over the variable becomes loops over blocks of it: the whole ones, and the rest.
Block in_blocks(Block block, const std::string& lane) {
  Block result;
  for (Stmt& stmt : block) {
    const For* loop = as_loop_over(stmt, lane);
    if (loop == nullptr) {
      for_each_block(stmt, [&](Block& inner) { inner = in_blocks(std::move(inner), lane); });
      result.push_back(std::move(stmt));
      continue;
    }
    const Expr whole = simplify(steps_in(*loop) / kMapBlock);
    const Expr first = loop->begin + variable(kBlock) * kMapBlock;
    const For one{lane, first, first + kMapBlock, loop->body, loop->kind};
    const For rest{lane, simplify(loop->begin + whole * kMapBlock), loop->end, loop->body, loop->kind};
    if (whole != 0) result.emplace_back(For{kBlock, 0, whole, {one}});
    if (steps_in(rest) != 0) result.emplace_back(For{kBlock, 0, 1, {rest}});
  }
  return result;
}

bool stores_outside(Block& block, const std::string& buffer, const std::string& variable) {
  bool found = false;
  for (Stmt& stmt : block) {
    if (as_loop_over(stmt, variable) != nullptr) continue;
    const auto* store = std::get_if<Store>(&stmt);
    found = found || (store != nullptr && store->buffer == buffer);
    for_each_block(stmt, [&](Block& inner) { found = found || stores_outside(inner, buffer, variable); });
  }
  return found;
}

// The call for a last, short stripe may lack the outer axis that the others have.
std::string variable_of(const Nest& nest, Split split) {
  if (split == Split::outer && !nest.outer.empty()) return nest.outer.front().name;
  if (split == Split::channels) return nest.reduction ? kChannelTiles : kBlock;
  return nest.reduction ? kPixelTiles : nest.pixel.name;
}

}  // namespace

Block one_share(Block block, const std::string& name, int64_t tasks) {
  Expr steps = 0;
  for (Stmt& stmt : block) {
    if (const For* loop = as_loop_over(stmt, name)) steps = simplify(steps + steps_in(*loop));
  }
  const Expr task = clamp(variable(kTask), 0, tasks - 1);
  Expr before = 0;
  for (Stmt& stmt : block) {
    For* loop = as_loop_over(stmt, name);
    if (loop == nullptr) {
      for_each_block(stmt, [&](Block& inner) { inner = one_share(std::move(inner), name, tasks); });
      continue;
    }
    const Expr own = steps_in(*loop);
    const auto border = [&](const Expr& k) {
      return loop->begin + clamp(k * (steps / tasks) + k * (steps % tasks) / tasks - before, 0, own);
    };
    loop->end = border(task + 1);
    loop->begin = border(task);
    loop->kind = Loop::serial;
    before = simplify(before + own);
  }
  return block;
}

Function for_one_task(Function kernel, const Nest& nest, Split split, int64_t tasks) {
  const std::string name = variable_of(nest, split);
  if (name == kBlock) kernel.body = in_blocks(std::move(kernel.body), nest.lane.name);
  ensure(!stores_outside(kernel.body, nest.output.name, name), "a kernel stores only in the loop that tasks divide");
  kernel.body = one_share(std::move(kernel.body), name, tasks);
  kernel.parameters.emplace_back(ScalarParameter{kTask});
  return kernel;
}

BandTable::BandTable(const Cascade& cascade, Library& library) : columns_(2 * std::ssize(cascade.slots) + 2) {
  std::vector<int64_t> table;
  for (const Band& band : cascade.bands) {
    Interval ticks;
    std::vector<int64_t> steps;
    for (size_t i = 0; i < band.size(); ++i) {
      const Slot& slot = cascade.slots[i];
      const auto tick_of = [&](int64_t step) { return slot.lag + step / cascade.height * slot.period; };
      if (!band[i].empty()) ticks = hull(ticks, {tick_of(band[i].min), tick_of(band[i].max)});
      steps.insert(steps.end(), {band[i].min, band[i].max + 1});
    }
    table.insert(table.end(), {ticks.min, ticks.max + 1});
    table.insert(table.end(), steps.begin(), steps.end());
  }
  name_ = library.add("bands", Array::of_integers(Scalar::i32, {std::ssize(table)}, table));
}

Expr BandTable::entry(size_t column) const {
  return load(Scalar::i32, name_, {variable(kTask) * columns_ + static_cast<int64_t>(column)});
}

}  // namespace weir

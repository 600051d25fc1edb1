#include "weir/backend/gpu/passes/coalesce.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/backend/gpu/passes/alignment.h"
#include "weir/ir/kernel.h"
#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"
#include "weir/passes/names.h"

namespace weir {
namespace gpu {
namespace {

// An access as a row of neighbours, and its offset in that row.
std::pair<Expr, int64_t> row_and_offset(const Expr& access) {
  Index index = access.args();
  Linear last = linear(index.back());
  const int64_t offset = std::exchange(last.constant, 0);
  index.back() = to_expr(last);
  return {with_args(access, std::move(index)), offset};
}

Index index_in(const Expr& row, int64_t offset) {
  Index index = row.args();
  index.back() = to_expr(linear(index.back() + offset));
  return index;
}

Expr vector_of(const std::vector<Expr>& lanes) {
  const auto same = [&](int lane) { return lanes[lane] == apply(Op::lane, std::vector<Expr>{lanes[0].arg(0), lane}); };
  bool whole = lanes[0].op() == Op::lane && lanes[0].arg(0).type().lanes == std::ssize(lanes);
  for (int lane = 0; whole && lane < std::ssize(lanes); ++lane) whole = same(lane);
  return whole ? lanes[0].arg(0) : apply(Op::vector, lanes);
}

class Coalescer {
 public:
  Coalescer(const Module& module, const Function& kernel, const Alignments& alignments)
      : names_(module, kernel), aliases_(kernel), buffers_(buffers_of(module, kernel)), alignments_(alignments) {}

  void run(Block& block) {
    join_branches(block);
    Block out;
    for (auto next = block.begin(); next != block.end();) {
      auto end = std::find_if(next, block.end(), synchronises);
      if (end == next) ++end;
      Block stretch(std::make_move_iterator(next), std::make_move_iterator(end));
      for (Stmt& stmt : stretch) for_each_block(stmt, [&](Block& inner) { run(inner); });
      append(out, with_joined_stores(with_joined_loads(std::move(stretch))));
      next = end;
    }
    block = std::move(out);
  }

 private:
  // The lets between two such branches move in front of the first.
  void join_branches(Block& block) const {
    Block out;
    std::optional<If> open;
    Accesses inside;
    const auto close = [&] {
      if (open) out.emplace_back(*std::exchange(open, std::nullopt));
      inside = {};
    };
    for (Stmt& stmt : block) {
      auto* branch = std::get_if<If>(&stmt);
      if (branch != nullptr && branch->otherwise.empty() && !branch->condition.reads_data() && !synchronises(stmt)) {
        if (open && open->condition != branch->condition) close();
        inside.add(aliases_.of(stmt));
        if (!open) open = If{branch->condition};
        append(open->then, std::move(branch->then));
        continue;
      }
      if (!std::holds_alternative<Let>(stmt) || conflict(inside, aliases_.of(stmt))) close();
      out.push_back(std::move(stmt));
    }
    close();
    block = std::move(out);
  }

  bool can_join(const Expr& access) const {
    const auto in_memory = [&](const std::string& owner) { return buffers_.at(owner).memory != Memory::registers; };
    return access.type().lanes == 1 && !access.args().empty() &&
           std::ranges::none_of(access.args(), &Expr::reads_data) &&
           std::ranges::all_of(aliases_.owners(access.name()), in_memory);
  }

  // The widest vector at an offset in a row, if `available` elements follow from there.
  int lanes_at(const Expr& row, int64_t offset, int64_t available) const {
    const Bytes element = size_of(row.type());
    const Expr position = flatten(index_in(row, offset), shape_of(buffers_.at(row.name())));
    int64_t lanes = std::max<int64_t>(1, alignment_at(alignments_.at(row.name()), position, element) / element);
    while (lanes > available) lanes /= 2;
    return static_cast<int>(lanes);
  }

  // Passes each load that is evaluated whenever its guard holds through `change`, which gets the load and the guard.
  // What it returns is zero where the guard does not hold.
  Expr with_loads(const Expr& e, const Expr& guard, const std::function<Expr(const Expr&, const Expr&)>& change) const {
    if (!e.reads_data()) return e;
    if (e.op() == Op::load && can_join(e)) return change(e, guard);
    std::vector<Expr> args = e.args();
    if (e.op() != Op::select) {
      for (Expr& arg : args) arg = with_loads(arg, guard, change);
    } else if (args[0].reads_data() || args[0].type().lanes > 1) {
      args[0] = with_loads(args[0], guard, change);
    } else {
      args[1] = with_loads(args[1], conjunction(conjuncts(guard & args[0])), change);
      args[2] = with_loads(args[2], conjunction(conjuncts(guard & apply(Op::logical_not, {args[0]}))), change);
      if (e.arg(1).op() == Op::load && !args[1].reads_data() && args[2] == constant(e.type(), {})) return args[1];
    }
    return with_args(e, std::move(args));
  }

  struct Element {
    int reads = 0;
    std::optional<Expr> value;
  };
  using Row = std::map<int64_t, Element>;

  // Names the vector that holds an element, and gives its lanes to the elements of the row.
  Let load_around(int64_t offset, const Expr& start, const Expr& guard, Row& row) {
    int64_t first = offset;
    while (row.contains(first - 1)) --first;
    int64_t end = offset + 1;
    while (row.contains(end)) ++end;
    int lanes = lanes_at(start, first, end - first);
    while (first + lanes <= offset) {
      first += lanes;
      lanes = lanes_at(start, first, end - first);
    }
    const Type type{start.type().scalar, lanes};
    const Expr loaded = load(type, start.name(), index_in(start, first));
    Let let{names_.like(start.name()), as_integer(guard) == 1 ? loaded : select(guard, loaded, constant(type, {}))};
    const Expr named = variable(let.name, type);
    for (int lane = 0; lane < lanes; ++lane) {
      row[first + lane].value = lanes == 1 ? named : apply(Op::lane, std::vector<Expr>{named, lane});
    }
    return let;
  }

  Block with_joined_loads(Block stretch) {
    const Accesses written{{}, aliases_.of(stretch).writes};
    std::unordered_map<Expr, Row, ExprHash> rows;
    Block out;
    for (const bool counting : {true, false}) {
      const auto change = [&](const Expr& access, const Expr& guard) {
        if (conflict(written, {aliases_.owners(access.name())})) return access;
        const auto [start, offset] = row_and_offset(access);
        Row& row = rows[select(guard, start, start)];
        Element& element = row[offset];
        element.reads += counting ? 1 : 0;
        if (counting || (element.reads == 1 && row.size() == 1)) return access;
        if (!element.value) out.emplace_back(load_around(offset, start, guard, row));
        return element.value.value();
      };
      for (Stmt& stmt : stretch) {
        if (auto* let = std::get_if<Let>(&stmt)) let->value = with_loads(let->value, conjunction({}), change);
        if (auto* store = std::get_if<Store>(&stmt)) store->value = with_loads(store->value, conjunction({}), change);
        if (!counting) out.push_back(std::move(stmt));
      }
    }
    return out;
  }

  // The positions of the stores that go on from the one at `first`, before anything else touches their buffer.
  std::vector<size_t> stores_from(const Block& stretch, size_t first, const Expr& start, int64_t offset,
                                  int most) const {
    const Accesses buffer{{}, aliases_.owners(start.name())};
    std::vector<size_t> positions{first};
    for (size_t at = first + 1; at < stretch.size() && std::ssize(positions) < most; ++at) {
      const Accesses accesses = aliases_.of(stretch[at]);
      if (!conflict(buffer, accesses)) continue;
      const auto* store = std::get_if<Store>(&stretch[at]);
      if (store == nullptr || store->buffer != start.name() || store->value.type().lanes > 1 ||
          store->index != index_in(start, offset + std::ssize(positions)) || conflict(buffer, {accesses.reads})) {
        break;
      }
      positions.push_back(at);
    }
    return positions;
  }

  // Each value is computed where it was, and all are stored where the last one was.
  Block with_joined_stores(Block stretch) {
    std::map<size_t, Store> joined;
    std::set<size_t> gone;
    for (size_t first = 0; first < stretch.size(); ++first) {
      const auto* store = gone.contains(first) ? nullptr : std::get_if<Store>(&stretch[first]);
      if (store == nullptr || !can_join(load(store->value.type(), store->buffer, store->index))) continue;
      const auto [start, offset] = row_and_offset(load(store->value.type(), store->buffer, store->index));
      std::vector<size_t> positions = stores_from(stretch, first, start, offset, lanes_at(start, offset, INT32_MAX));
      positions.resize(lanes_at(start, offset, std::ssize(positions)));
      if (positions.size() == 1) continue;
      std::vector<Expr> lanes;
      for (const size_t at : positions) {
        const Expr value = std::get<Store>(stretch[at]).value;
        if (value.args().empty() ? !value.reads_data() : value.op() == Op::lane && !value.reads_data()) {
          lanes.push_back(value);
          gone.insert(at);
        } else {
          lanes.push_back(variable(names_.like(start.name()), value.type()));
          stretch[at] = Let{lanes.back().name(), value};
        }
      }
      joined[positions.back()] = {start.name(), index_in(start, offset), vector_of(lanes)};
    }
    Block out;
    for (size_t at = 0; at < stretch.size(); ++at) {
      if (!gone.contains(at)) out.push_back(std::move(stretch[at]));
      if (const auto store = joined.find(at); store != joined.end()) out.emplace_back(store->second);
    }
    return out;
  }

  FreshNames names_;
  Aliases aliases_;
  Buffers buffers_;
  const Alignments& alignments_;
};

}  // namespace
}  // namespace gpu

Module coalesce(Module module, const Target& target) {
  const std::map<std::string, gpu::Alignments> alignments = gpu::alignments_in(module, gpu_of(target).vector_bytes);
  for (Function& function : module.functions) {
    if (!function.kernel) continue;
    gpu::Coalescer(module, function, alignments.at(function.name)).run(function.body);
  }
  return module;
}

}  // namespace weir

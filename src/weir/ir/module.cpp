#include "weir/ir/module.h"

#include <algorithm>

#include "weir/support/error.h"

namespace weir {
namespace {

// Each template here serves both const and mutable statements.

template <typename Statement, typename See>
void blocks_in(Statement& stmt, const See& see) {
  if (auto* loop = std::get_if<For>(&stmt)) see(loop->body);
  if (auto* allocate = std::get_if<Allocate>(&stmt)) see(allocate->body);
  if (auto* branch = std::get_if<If>(&stmt)) {
    see(branch->then);
    see(branch->otherwise);
  }
}

template <typename Statement, typename See>
void places_in(Statement& stmt, const See& see) {
  if (auto* view = std::get_if<View>(&stmt)) see(view->place);
  if (auto* call = std::get_if<Call>(&stmt)) {
    for (auto& argument : call->arguments) {
      if (auto* place = std::get_if<Place>(&argument)) see(*place);
      if (auto* rows = std::get_if<std::vector<Place>>(&argument)) std::ranges::for_each(*rows, see);
    }
  }
}

template <typename Statement, typename See>
void exprs_in(Statement& stmt, const See& see) {
  if (auto* loop = std::get_if<For>(&stmt)) {
    see(loop->begin);
    see(loop->end);
  }
  if (auto* branch = std::get_if<If>(&stmt)) see(branch->condition);
  if (auto* let = std::get_if<Let>(&stmt)) see(let->value);
  if (auto* view = std::get_if<View>(&stmt)) std::ranges::for_each(view->buffer.shape, see);
  if (auto* allocate = std::get_if<Allocate>(&stmt)) std::ranges::for_each(allocate->buffer.shape, see);
  if (auto* store = std::get_if<Store>(&stmt)) {
    std::ranges::for_each(store->index, see);
    see(store->value);
  }
  if (auto* call = std::get_if<Call>(&stmt)) {
    for (auto& argument : call->arguments) {
      if (auto* scalar = std::get_if<Expr>(&argument)) see(*scalar);
    }
  }
  if (auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
    for (auto& slice : intrinsic->slices) std::ranges::for_each(slice.index, see);
    std::ranges::for_each(intrinsic->values, see);
  }
  places_in(stmt, [&](auto& place) {
    see(place.index);
    if (place.guard) see(place.guard->condition);
  });
}

template <typename Statements, typename See>
void walk_in(Statements& block, const See& see) {
  for (auto& stmt : block) {
    see(stmt);
    blocks_in(stmt, [&](Statements& inner) { walk_in(inner, see); });
  }
}

}  // namespace

Buffer buffer_of(const Constant& constant) {
  const Shape& shape = constant.data.shape();
  return {
      .name = constant.name, .type = constant.data.type(), .shape = {shape.begin(), shape.end()}, .read_only = true};
}

Shape shape_of(const Buffer& buffer) {
  Shape shape;
  for (const Expr& extent : buffer.shape) {
    ensure(extent.op() == Op::constant, "a buffer's shape is constant");
    shape.push_back(extent.value().integer);
  }
  return shape;
}

Bytes bytes_of(const Buffer& buffer) { return checked_multiply(size_of(buffer.type), element_count(shape_of(buffer))); }

const std::string& name_of(const Parameter& parameter) {
  return std::visit([](const auto& either) -> const std::string& { return either.name; }, parameter);
}

const Function* find_function(const Module& module, const std::string& name) {
  const auto found = std::ranges::find(module.functions, name, &Function::name);
  return found == module.functions.end() ? nullptr : &*found;
}

std::set<std::string> functions_with_status(const Module& module) {
  std::set<std::string> names;
  for (const Function& function : module.functions) {
    if (function.external) names.insert(function.name);
    if (names.empty() && &function != &module.functions.back()) continue;
    walk(function.body, [&](const Stmt& stmt) {
      const auto* call = std::get_if<Call>(&stmt);
      if (std::holds_alternative<Refuse>(stmt) || (call != nullptr && names.contains(call->function)))
        names.insert(function.name);
    });
  }
  return names;
}

const Buffer* workspace_of(const Function& function) {
  for (const Parameter& parameter : function.parameters) {
    const auto* buffer = std::get_if<Buffer>(&parameter);
    if (buffer == nullptr || buffer->name != kWorkspace) continue;
    if (buffer->type == Scalar::u8 && buffer->shape.size() == 1 && !buffer->read_only) return buffer;
  }
  return nullptr;
}

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

Block loops_over(const std::vector<Axis>& axes, Block body, Loop kind) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    Stmt loop = For{axis->name, 0, axis->extent, std::move(body), kind};
    body.clear();
    body.push_back(std::move(loop));
  }
  return body;
}

Block guarded(const Expr& condition, Block body) {
  if (as_integer(condition) == 1) return body;
  Block result;
  result.emplace_back(If{condition, std::move(body)});
  return result;
}

void for_each_block(Stmt& stmt, const std::function<void(Block&)>& see) { blocks_in(stmt, see); }
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& see) { blocks_in(stmt, see); }
void for_each_expr(Stmt& stmt, const std::function<void(Expr&)>& see) { exprs_in(stmt, see); }
void for_each_expr(const Stmt& stmt, const std::function<void(const Expr&)>& see) { exprs_in(stmt, see); }
void for_each_place(Stmt& stmt, const std::function<void(Place&)>& see) { places_in(stmt, see); }

void for_each_use(const Stmt& stmt, const std::function<void(const std::string&)>& see) {
  if (const auto* store = std::get_if<Store>(&stmt)) see(store->buffer);
  if (const auto* shuffle = std::get_if<Shuffle>(&stmt)) see(shuffle->buffer);
  if (const auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
    for (const Slice& slice : intrinsic->slices) see(slice.buffer);
  }
  places_in(stmt, [&](const Place& place) {
    see(place.buffer);
    if (place.guard) see(place.guard->otherwise);
  });
  exprs_in(stmt, [&](const Expr& e) {
    weir::visit(e, [&](const Expr& node) {
      if (node.op() == Op::variable || node.op() == Op::load) see(node.name());
    });
  });
}

std::set<std::string> names_used_in(const Block& block) {
  std::set<std::string> used;
  walk(block, [&](const Stmt& stmt) { for_each_use(stmt, [&](const std::string& name) { used.insert(name); }); });
  return used;
}

void substitute(Block& block, const Bindings& bindings) {
  walk(block, [&](Stmt& stmt) { for_each_expr(stmt, [&](Expr& e) { e = substitute(e, bindings); }); });
}

void change_accesses(Block& block, const std::function<void(std::string&, Index&)>& change) {
  const auto changed = [&](const Expr& node) {
    if (node.op() != Op::load) return node;
    std::string buffer = node.name();
    Index index = node.args();
    change(buffer, index);
    return load(node.type(), std::move(buffer), std::move(index));
  };
  walk(block, [&](Stmt& stmt) {
    for_each_expr(stmt, [&](Expr& e) { e = e.reads_data() ? transform(e, changed) : e; });
    if (auto* store = std::get_if<Store>(&stmt)) change(store->buffer, store->index);
    if (auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
      for (Slice& slice : intrinsic->slices) change(slice.buffer, slice.index);
    }
  });
}

void walk(Block& block, const std::function<void(Stmt&)>& see) { walk_in(block, see); }
void walk(const Block& block, const std::function<void(const Stmt&)>& see) { walk_in(block, see); }

}  // namespace weir

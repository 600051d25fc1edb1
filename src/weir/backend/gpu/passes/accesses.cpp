#include "weir/backend/gpu/passes/accesses.h"

#include <algorithm>

#include "weir/ir/intrinsics.h"

namespace weir::gpu {

void Accesses::add(const Accesses& more) {
  reads.insert(more.reads.begin(), more.reads.end());
  writes.insert(more.writes.begin(), more.writes.end());
}

bool conflict(const Accesses& a, const Accesses& b) {
  return std::ranges::any_of(a.writes, [&](const std::string& buffer) { return b.touches(buffer); }) ||
         std::ranges::any_of(b.writes, [&](const std::string& buffer) { return a.touches(buffer); });
}

std::vector<Expr> elements_touched(const Stmt& stmt) {
  std::vector<Expr> elements;
  for_each_expr(stmt, [&](const Expr& e) { std::ranges::copy(find_all(e, Op::load), std::back_inserter(elements)); });
  if (const auto* store = std::get_if<Store>(&stmt)) {
    elements.push_back(load(store->value.type(), store->buffer, store->index));
  }
  if (const auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
    std::ranges::transform(intrinsic->slices, std::back_inserter(elements), load_of);
  }
  return elements;
}

std::set<std::string> buffers_placed(Stmt& stmt) {
  std::set<std::string> buffers;
  for_each_place(stmt, [&](const Place& place) {
    buffers.insert(place.buffer);
    if (place.guard) buffers.insert(place.guard->otherwise);
  });
  return buffers;
}

std::set<std::string> buffers_given_to(std::initializer_list<Primitive> primitives, const Function& kernel) {
  const Aliases aliases(kernel);
  std::set<std::string> buffers;
  walk(kernel.body, [&](const Stmt& stmt) {
    const auto* intrinsic = std::get_if<Intrinsic>(&stmt);
    if (intrinsic == nullptr || std::ranges::count(primitives, intrinsic->primitive) == 0) return;
    for (const Slice& slice : intrinsic->slices) buffers.merge(aliases.owners(slice.buffer));
  });
  return buffers;
}

// Blocks may use one name for different buffers, so a name stands for all that any of them does.
Aliases::Aliases(const Function& function) {
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* allocate = std::get_if<Allocate>(&stmt))
      viewed_[allocate->buffer.name].insert(allocate->buffer.name);
    const auto* view = std::get_if<View>(&stmt);
    if (view == nullptr) return;
    viewed_[view->buffer.name].merge(owners(view->place.buffer));
    if (view->place.guard) viewed_[view->buffer.name].merge(owners(view->place.guard->otherwise));
  });
}

std::set<std::string> Aliases::owners(const std::string& buffer) const {
  const auto found = viewed_.find(buffer);
  return found == viewed_.end() ? std::set{buffer} : found->second;
}

Accesses Aliases::of_header(const Stmt& stmt) const {
  Accesses result;
  for_each_expr(stmt, [&](const Expr& e) {
    for (const Expr& read : find_all(e, Op::load)) result.reads.merge(owners(read.name()));
  });
  if (const auto* store = std::get_if<Store>(&stmt)) result.writes = owners(store->buffer);
  if (const auto* intrinsic = std::get_if<Intrinsic>(&stmt)) {
    for (size_t i = 0; i < intrinsic->slices.size(); ++i) {
      const bool written = i < traits_of(intrinsic->primitive).written;
      (written ? result.writes : result.reads).merge(owners(intrinsic->slices[i].buffer));
    }
  }
  if (std::holds_alternative<Call>(stmt) || std::holds_alternative<Shuffle>(stmt)) {
    for_each_use(stmt, [&](const std::string& name) { result.writes.merge(owners(name)); });
  }
  return result;
}

Accesses Aliases::of(const Stmt& stmt) const {
  Accesses result = of_header(stmt);
  for_each_block(stmt, [&](const Block& inner) { result.add(of(inner)); });
  return result;
}

Accesses Aliases::of(const Block& block) const {
  Accesses result;
  for (const Stmt& stmt : block) result.add(of(stmt));
  return result;
}

Buffers buffers_of(const Module& module, const Function& function) {
  Buffers buffers;
  for (const Constant& constant : module.constants) buffers[constant.name] = buffer_of(constant);
  for (const Parameter& parameter : function.parameters) {
    if (const auto* buffer = std::get_if<Buffer>(&parameter)) buffers[buffer->name] = *buffer;
  }
  walk(function.body, [&](const Stmt& stmt) {
    if (const auto* allocate = std::get_if<Allocate>(&stmt)) buffers[allocate->buffer.name] = allocate->buffer;
    if (const auto* view = std::get_if<View>(&stmt)) buffers[view->buffer.name] = view->buffer;
  });
  return buffers;
}

}  // namespace weir::gpu

#include "weir/backend/gpu/passes/swizzle.h"

#include <algorithm>
#include <numeric>

#include "weir/backend/gpu/passes/accesses.h"
#include "weir/ir/intrinsics.h"
#include "weir/ir/kernel.h"
#include "weir/passes/names.h"

namespace weir {
namespace gpu {
namespace {

Bytes row_bytes(const Buffer& buffer) { return shape_of(buffer).back() * size_of(buffer.type); }

Intrinsic* as_bulk_copy(Stmt& stmt) {
  auto* intrinsic = std::get_if<Intrinsic>(&stmt);
  return intrinsic != nullptr && intrinsic->primitive == Primitive::copy_bulk ? intrinsic : nullptr;
}

bool fills_plainly(const Intrinsic& copy, const Buffer& tile) {
  const Index box(copy.values.begin(), copy.values.end() - 1);
  const Index& start = copy.slices[0].index;
  return copy.values.back() == Expr(0) && std::equal(box.begin(), box.end(), tile.shape.end() - 2) &&
         std::count(start.end() - 2, start.end(), Expr(0)) == 2;
}

// A box is no wider than a panel.
void split_bulk_copies(Block& block, const Buffer& tile, int64_t columns) {
  Block out;
  for (Stmt& stmt : block) {
    for_each_block(stmt, [&](Block& inner) { split_bulk_copies(inner, tile, columns); });
    const Intrinsic* whole = as_bulk_copy(stmt);
    if (whole == nullptr || whole->slices[0].buffer != tile.name) {
      out.push_back(std::move(stmt));
      continue;
    }
    for (int64_t first = 0; first < shape_of(tile).back(); first += columns) {
      Intrinsic part = *whole;
      for (const size_t slice : {0, 2}) part.slices[slice].index.back() = part.slices[slice].index.back() + first;
      part.values = {part.values[0], columns, columns * size_of(tile.type)};
      out.emplace_back(std::move(part));
    }
  }
  block = std::move(out);
}

}  // namespace

std::set<std::string> swizzlable_buffers(Function& kernel) {
  std::map<std::string, Buffer> found;
  walk(kernel.body, [&](Stmt& stmt) {
    if (const auto* allocate = std::get_if<Allocate>(&stmt)) {
      const Buffer& buffer = allocate->buffer;
      if (buffer.memory == Memory::workgroup && buffer.shape.size() >= 2 && bytes_of(buffer) > 0 &&
          *(shape_of(buffer).end() - 2) % kMatrixRows == 0 && panel_bytes(buffer) > kMatrixRowBytes) {
        found[buffer.name] = buffer;
      }
    }
    for (const std::string& name : buffers_placed(stmt)) found.erase(name);
    const Intrinsic* copy = as_bulk_copy(stmt);
    const auto filled = copy != nullptr ? found.find(copy->slices[0].buffer) : found.end();
    if (filled != found.end() && !fills_plainly(*copy, filled->second)) found.erase(filled);
    for (const Expr& element : elements_touched(stmt)) {
      if (!find_all(element, Op::bit_xor).empty() || size_of(element.type()) > kMatrixRowBytes)
        found.erase(element.name());
    }
  });
  std::set<std::string> names;
  for (const auto& entry : found) names.insert(entry.first);
  return names;
}

Bytes panel_bytes(const Buffer& buffer) { return std::gcd(row_bytes(buffer), kWidestSwizzle); }

void swizzle_buffer(Function& kernel, const std::string& name) {
  walk(kernel.body, [&](Stmt& stmt) {
    auto* allocate = std::get_if<Allocate>(&stmt);
    if (allocate == nullptr || allocate->buffer.name != name) return;
    Buffer& buffer = allocate->buffer;
    const Bytes width = panel_bytes(buffer);
    const int64_t columns = width / size_of(buffer.type);
    const int64_t piece = kMatrixRowBytes / size_of(buffer.type);
    const int64_t panels = row_bytes(buffer) / width;
    split_bulk_copies(allocate->body, buffer, columns);
    change_accesses(allocate->body, [&](const std::string& accessed, Index& index) {
      if (accessed != name) return;
      const Expr column = index.back();
      const Expr turn = *(index.end() - 2) / (kWidestSwizzle / width) % (columns / piece);
      index.back() = apply(Op::bit_xor, column % columns / piece, turn) * piece + column % piece;
      if (panels > 1) index.insert(index.end() - 2, column / columns);
    });
    buffer.shape.back() = columns;
    if (panels > 1) buffer.shape.insert(buffer.shape.end() - 2, panels);
  });
}

}  // namespace gpu

// With several narrow panels, the threads that fill a row would meet in the same banks.
Module swizzle(Module module, const Target& /*target*/) {
  for (Function& kernel : module.functions) {
    if (!kernel.kernel || threads_of(kernel) == nullptr) continue;
    rename_repeated(module, kernel);
    const auto loaded = gpu::buffers_given_to({Primitive::load_matrices, Primitive::load_matrices_transposed}, kernel);
    const auto filled = gpu::buffers_given_to({Primitive::copy_bulk}, kernel);
    const auto described = gpu::buffers_given_to({Primitive::warpgroup_mma}, kernel);
    const gpu::Buffers buffers = gpu::buffers_of(module, kernel);
    for (const std::string& name : gpu::swizzlable_buffers(kernel)) {
      const Buffer& buffer = buffers.at(name);
      const bool wide = gpu::panel_bytes(buffer) == std::min(gpu::row_bytes(buffer), kWidestSwizzle);
      if (!described.contains(name) && (filled.contains(name) || (loaded.contains(name) && wide))) {
        gpu::swizzle_buffer(kernel, name);
      }
    }
  }
  return module;
}

}  // namespace weir

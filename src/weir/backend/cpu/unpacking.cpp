#include "weir/backend/cpu/unpacking.h"

#include <algorithm>

#include "weir/backend/cpu/kernel.h"
#include "weir/ir/simplify.h"

namespace weir {
namespace {

// They should stay in the second cache.
constexpr Bytes kMostUnpackedBytes = 256 << 10;

// As many as a word has codes, so that their shifts are constants.
constexpr int64_t kUnrolledCodes = 16;

Expr narrow_weights(const Nest& nest, const Reduction& reduction) {
  return factors_of(nest, reduction.term).partner.value_or(0);
}

Expr position_unpacked(const Nest& nest, std::vector<Axis> axes) {
  axes.push_back(nest.lane);
  return simplify(flatten(index_of(axes), shape_of(axes)));
}

}  // namespace

Bytes unpacked_bytes(const Nest& nest, const Reduction& reduction, const Target& target) {
  const Expr weights = narrow_weights(nest, reduction);
  if (!weights.reads_data() || weights.op() == Op::load || !is_constant(nest, weights) || target.microcontroller)
    return 0;
  const Bytes bytes = element_count(shape_of(reduction.axes)) * nest.lane.extent * size_of(weights.type());
  return bytes <= kMostUnpackedBytes ? bytes : 0;
}

Block unpack_weights(const Nest& nest, const Reduction& reduction, const Tile& tile) {
  const Store store{kStaged, {position_unpacked(nest, reduction.axes)}, narrow_weights(nest, reduction)};
  Block block{For{nest.lane.name, 0, nest.lane.extent, {store}, tile.lanes > 1 ? Loop::vector : Loop::serial}};
  int64_t steps = 1;
  for (auto axis = reduction.axes.rbegin(); axis != reduction.axes.rend(); ++axis) {
    steps *= axis->extent;
    block = {For{axis->name, 0, axis->extent, block, steps <= kUnrolledCodes ? Loop::unrolled : Loop::serial}};
  }
  return guarded(simplify(less_equal(tile.pixels, nest.end_of(nest.pixel))), std::move(block));
}

Reduction with_unpacked_weights(const Nest& nest, Reduction reduction) {
  const Expr weights = narrow_weights(nest, reduction);
  reduction.term =
      replace(reduction.term, weights, load(weights.type(), kStaged, {position_unpacked(nest, reduction.axes)}));
  return reduction;
}

}  // namespace weir

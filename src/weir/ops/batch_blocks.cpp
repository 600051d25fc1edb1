#include "weir/ops/batch_blocks.h"

#include "weir/ir/linear.h"
#include "weir/ops/checks.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

void check_block(const Tensor& x, const Shape& block) {
  require_rank_at_least(x, block.size() + 1, "the input");
  for (const int64_t extent : block) require_index(extent, 1, "the block size");
}

Extent some_blocks(Builder& b, const Extent& extent, int64_t block) {
  if (extent == 0) fail("an extent of 0 does not divide into blocks of {}", block);
  return whole_blocks(b, extent, block);
}

}  // namespace

Tensor space_to_batch(Builder& b, const Tensor& x, const Shape& block) {
  check_block(x, block);
  Extents shape = x.extents;
  shape[0] = shape[0] * element_count(block);
  for (size_t k = 0; k < block.size(); ++k) shape[k + 1] = some_blocks(b, shape[k + 1], block[k]);
  return rearrange(b, x, shape, [&](Index i) {
    const Index in_block = unflatten(i[0] / max(x.extents[0], 1), block);
    i[0] = i[0] % max(x.extents[0], 1);
    for (size_t k = 0; k < block.size(); ++k) i[k + 1] = i[k + 1] * block[k] + in_block[k];
    return i;
  });
}

Tensor batch_to_space(Builder& b, const Tensor& x, const Shape& block) {
  check_block(x, block);
  Extents shape = x.extents;
  shape[0] = some_blocks(b, shape[0], element_count(block));
  for (size_t k = 0; k < block.size(); ++k) shape[k + 1] = shape[k + 1] * block[k];
  return rearrange(b, x, shape, [&](Index i) {
    Index in_block;
    for (size_t k = 0; k < block.size(); ++k) {
      in_block.push_back(i[k + 1] % block[k]);
      i[k + 1] = i[k + 1] / block[k];
    }
    i[0] = flatten(in_block, block) * shape[0] + i[0];
    return i;
  });
}

}  // namespace weir::ops

#include "weir/ops/branch.h"

#include "weir/ops/uneven.h"
#include "weir/support/error.h"

namespace weir::ops {

// Only building the sides tells their extents, so uneven ones are built twice.
Tensors branch(Builder& b, const Tensor& condition, const Builder::Side& then, const Builder::Side& otherwise) {
  Tensors these;
  Tensors those;
  try {
    return b.branch(
        condition, [&] { return these = then(); }, [&] { return those = otherwise(); });
  } catch (const Error&) {
    if (uneven_axes(these, those).empty()) throw;
  }
  const std::vector<UnevenAxis> uneven = uneven_axes(these, those);
  const auto even_then = [&] { return evened(b, then(), uneven); };
  const auto even_otherwise = [&] { return evened(b, otherwise(), uneven); };
  return trimmed(b, b.branch(condition, even_then, even_otherwise), uneven);
}

}  // namespace weir::ops

#include "weir/graph/propagator.h"

#include "weir/ir/simplify.h"

namespace weir {

Box propagate(const Graph& graph, const Expr& load, const Ranges& stripe) {
  const Shape& shape = graph.tensors[tensor_of(load)].shape;
  Box box;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.push_back(intersect(bounds(load.arg(axis), stripe), {0, shape[axis] - 1}));
  }
  return box;
}

Rows rows_of(const Tensor& tensor) {
  Rows rows;
  for (size_t axis = 0; axis < tensor.rank(); ++axis) {
    if (axis == tensor.row_axis) {
      rows.count = tensor.shape[axis];
    } else {
      (tensor.row_axis && axis < *tensor.row_axis ? rows.planes : rows.elements) *= tensor.stored_shape()[axis];
    }
  }
  rows.bytes = rows.elements * size_of(tensor.type);
  return rows;
}

std::optional<PaddedRead> as_padded_read(const Expr& e) {
  if (e.op() == Op::cast) return as_padded_read(e.arg(0));
  if (e.op() == Op::load) return PaddedRead{e, conjunction({})};
  if (e.op() != Op::select || e.arg(0).reads_data() || e.arg(1).op() != Op::load || e.arg(2).op() != Op::constant) {
    return std::nullopt;
  }
  return PaddedRead{e.arg(1), e.arg(0), e.arg(2)};
}

}  // namespace weir

#include "weir/ops/matrix.h"

#include "weir/ops/checks.h"
#include "weir/ops/elementwise.h"
#include "weir/support/error.h"

namespace weir::ops {
namespace {

// One side of a product: batch axes, then the axis that is summed and, unless it is a vector, the one that is kept.
struct Factor {
  const Tensor& tensor;
  bool summed_last;
  bool quantized;

  bool is_vector() const { return tensor.rank() == 1; }
  Extents batch() const { return {tensor.extents.begin(), tensor.extents.end() - (is_vector() ? 1 : 2)}; }
  Extent summed() const { return tensor.extents[tensor.rank() - (summed_last || is_vector() ? 1 : 2)]; }
  Extent kept() const { return tensor.extents[tensor.rank() - (summed_last ? 2 : 1)]; }

  Expr read(const Index& batch_index, const Expr& kept_index, const Expr& summed_index) const {
    Index index = broadcast_index(batch(), batch_index);
    index.push_back(summed_index);
    if (!is_vector()) index.insert(index.end() - (summed_last ? 1 : 0), kept_index);
    if (!quantized) return tensor(index);
    return cast(tensor.type == Scalar::i16 ? Scalar::i64 : Scalar::i32, centered(tensor(index), affine_of(tensor)));
  }
};

Extent common_depth(Builder& b, const Tensor& x, const Extent& x_depth, const Tensor& y, const Extent& y_depth) {
  if (x_depth == y_depth) return x_depth;
  const std::string shapes = fmt::format("the shapes {} and {}", x.extents.text(), y.extents.text());
  if (x_depth.is_fixed() && y_depth.is_fixed()) fail("{} cannot be multiplied: {} is not {}", shapes, x_depth, y_depth);
  return b.agree(x_depth, y_depth, fmt::format("to multiply {}, {} must be {}", shapes, x_depth, y_depth));
}

}  // namespace

Tensor dense(Builder& b, const Tensor& x, const Tensor& weights, Finish finish) {
  require_rank_at_least(x, 1, "the input");
  require_rank(weights, 2, "the weights");
  const Extent depth = common_depth(b, x, x.extents.back(), weights, weights.extents[1]);

  WeightedSum sum{.extents = x.extents, .channel_axis = x.rank() - 1, .window = {depth}};
  sum.extents.back() = weights.extents[0];
  sum.input = [&](Index i, const Index& r, const Expr&) {
    i.back() = r[0];
    return x(i);
  };
  sum.weight = [&](const Expr& channel, const Index& r) { return weights({channel, r[0]}); };

  if (!finish.multiplier && weights.quantization && weights.quantization->scales.size() == 1 && !is_float(x.type)) {
    finish.multiplier = product_multiplier(x, weights, finish.output);
  }
  return weighted_sum(b, sum, x, weights, 0, finish);
}

Tensor matrix_product(Builder& b, const Tensor& x, const Tensor& y, const MatrixProduct& form) {
  if (form.output) require_quantized_type(x.type);
  if (!form.output && size_of(x.type) < 4) require_float(x);
  require_same_type(x, y);
  require_rank_at_least(x, 1, "an operand");
  require_rank_at_least(y, 1, "an operand");
  const Factor left{x, !form.transpose_x, form.output.has_value()};
  const Factor right{y, form.transpose_y, form.output.has_value()};
  const Extent depth = common_depth(b, x, left.summed(), y, right.summed());

  Extents shape = broadcast_shapes(b, left.batch(), right.batch());
  const int64_t batch_rank = std::ssize(shape);
  if (!left.is_vector()) shape.push_back(left.kept());
  if (!right.is_vector()) shape.push_back(right.kept());
  if (form.addend) {
    require_same_type(x, *form.addend);
    require_broadcasts_to(b, *form.addend, shape);
  }

  const auto term = [&](const Index& i, const Index& r) {
    const Index batch(i.begin(), i.begin() + batch_rank);
    const Expr row = left.is_vector() ? Expr() : i[batch.size()];
    const Expr column = right.is_vector() ? Expr() : i.back();
    return left.read(batch, row, r[0]) * right.read(batch, column, r[0]);
  };
  if (form.output) {
    const Multiplier multiplier = product_multiplier(x, y, *form.output);
    const auto requantized = [&](const Index&, const Expr& total) {
      const Expr steps = x.type == Scalar::i16 ? rescale_wide(b, total, {multiplier}, 0) : rescale(total, multiplier);
      return to_stored(steps, x.type, *form.output);
    };
    return with_affine(b.reduce(shape, Op::add, {depth}, term, requantized), *form.output);
  }
  const auto epilogue = [&](const Index& i, const Expr& total) {
    const Expr product = scaled(total, form.scale);
    return form.addend ? product + scaled(read_broadcast(*form.addend, i), form.addend_scale) : product;
  };
  return b.reduce(shape, Op::add, {depth}, term, epilogue);
}

}  // namespace weir::ops

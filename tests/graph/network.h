// Small networks for tests, written as formulas. Every value is a small whole number, so float results are exact in
// any order of summation and can be compared with ==.
#pragma once

#include <random>

#include "weir/graph/builder.h"

namespace weir {

// Images are rows x columns x channels, in f32 or i8.
class Network {
 public:
  explicit Network(Scalar type = Scalar::f32) : type_(type) {}

  Builder& builder() { return b_; }
  const std::vector<Array>& inputs() const { return inputs_; }

  Tensor input(const Shape& shape) {
    inputs_.push_back(random(type_, shape, is_float(type_) ? 2 : 127));
    return b_.input({"x" + std::to_string(inputs_.size()), type_, shape});
  }

  Tensor weights(const Shape& shape) { return b_.constant(random(type_, shape, is_float(type_) ? 2 : 127)); }

  // Padded so that a stride of 1 keeps the size.
  Tensor conv(const Tensor& x, int64_t channels, int64_t size, int64_t stride = 1) {
    const Tensor w = weights({channels, size, size, x.shape[2]});
    return weighted_sum(strided(x, stride, channels), {size, size, x.shape[2]}, [&](const Index& i, const Index& r) {
      return wide(tap(x, i, r, size, stride, r[2])) * wide(w({i[2], r[0], r[1], r[2]}));
    });
  }

  Tensor depthwise(const Tensor& x, int64_t size, int64_t stride = 1) {
    const Tensor w = weights({size, size, x.shape[2]});
    return weighted_sum(strided(x, stride, x.shape[2]), {size, size}, [&](const Index& i, const Index& r) {
      return wide(tap(x, i, r, size, stride, i[2])) * wide(w({r[0], r[1], i[2]}));
    });
  }

  Tensor global_max(const Tensor& x) {
    return b_.reduce({x.shape[2]}, Op::max, {x.shape[0], x.shape[1]}, [&](const Index& i, const Index& r) {
      return x({r[0], r[1], i[0]});
    });
  }

  Tensor add(const Tensor& x, const Tensor& y) {
    return b_.map(x.shape, [&](const Index& i) { return narrow(wide(x(i)) + wide(y(i))); });
  }

  Graph finish(const Tensor& output) {
    b_.output("y", output);
    return std::move(b_).finish();
  }

 private:
  Array random(Scalar type, const Shape& shape, int64_t largest) {
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values) value = static_cast<int64_t>(random_() % (2 * largest + 1)) - largest;
    return Array::of_integers(type, shape, values);
  }

  static Shape strided(const Tensor& x, int64_t stride, int64_t channels) {
    return {ceil_div(x.shape[0], stride), ceil_div(x.shape[1], stride), channels};
  }

  Expr tap(const Tensor& x, const Index& i, const Index& r, int64_t size, int64_t stride, const Expr& channel) const {
    const Expr row = i[0] * stride + r[0] - size / 2;
    const Expr column = i[1] * stride + r[1] - size / 2;
    return select(within(row, 0, x.shape[0]) & within(column, 0, x.shape[1]), x({row, column, channel}),
                  is_float(type_) ? 0 : -5);
  }

  Expr wide(const Expr& e) const { return is_float(type_) ? e : cast(Scalar::i32, e); }
  Expr narrow(const Expr& e) const { return is_float(type_) ? e : saturate(type_, e); }

  Tensor weighted_sum(const Shape& shape, const Shape& window, const Builder::Term& term) {
    const Tensor bias = b_.constant(random(is_float(type_) ? type_ : Scalar::i32, {shape[2]}, 3));
    return b_.reduce(shape, Op::add, window, term, [&](const Index& i, const Expr& total) {
      const Expr sum = total + bias({i[2]});
      if (is_float(type_)) return clamp(sum, -20, 20);
      return narrow(apply(Op::shift_round, apply(Op::mul_high, sum, 1'500'000'000), 8));
    });
  }

  Scalar type_;
  Builder b_;
  std::vector<Array> inputs_;
  std::mt19937 random_;
};

// A stem, two inverted residual blocks, the second with a stride, and a global pool.
inline Graph classifier(Network& net, int64_t side = 12) {
  const Tensor stem = net.conv(net.input({side, side, 3}), 4, 3);
  const Tensor block = net.add(stem, net.conv(net.depthwise(net.conv(stem, 24, 1), 3), 4, 1));
  return net.finish(net.global_max(net.conv(net.depthwise(net.conv(block, 24, 1), 3, 2), 10, 1)));
}

}  // namespace weir

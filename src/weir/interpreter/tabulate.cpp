#include "weir/interpreter/tabulate.h"

#include <array>
#include <cmath>
#include <unordered_map>

#include "weir/ir/arithmetic.h"
#include "weir/support/error.h"

namespace weir {
namespace {

constexpr int64_t kBatch = 256;

// One node of the expression, with its values at a batch of points.
struct Column {
  Expr node;
  std::vector<const Column*> args;
  std::array<Value, kBatch> values{};
  std::array<bool, kBatch> stray{};  // The value came from outside an array. A select may yet discard it.
};

class Sweep {
 public:
  // `totals` has a value for each point, if the expression uses `total`.
  Sweep(const std::vector<Axis>& axes, const Expr& root, const Arrays& arrays, const std::vector<Value>& totals)
      : axes_(axes), arrays_(arrays), totals_(totals), root_(column_for(root)) {}

  // Calls `take` with the value at each point, in row-major order.
  template <typename Take>
  void run(Take take) {
    const int64_t points = element_count(shape_of(axes_));
    for (first_ = 0; first_ < points; first_ += kBatch) {
      count_ = std::min(kBatch, points - first_);
      for (Column* column : order_) fill(*column);
      for (int64_t i = 0; i < count_; ++i) {
        if (root_->stray[i]) fail("an index is outside its tensor");
        take(first_ + i, root_->values[i]);
      }
    }
  }

 private:
  const Column* column_for(const Expr& e) {
    const auto [entry, fresh] = columns_.try_emplace(e);
    Column& column = entry->second;
    if (!fresh) return &column;
    column.node = e;
    for (const Expr& arg : e.args()) column.args.push_back(column_for(arg));
    if (e.op() == Op::constant) {
      column.values.fill(e.value());
    } else {
      order_.push_back(&column);
    }
    return &column;
  }

  void fill(Column& column) const {
    column.stray.fill(false);
    if (column.node.op() == Op::select) return fill_select(column);
    for (const Column* arg : column.args) {
      for (int64_t i = 0; i < kBatch; ++i) column.stray[i] |= arg->stray[i];
    }
    switch (column.node.op()) {
      case Op::variable: return fill_variable(column);
      case Op::load: return fill_load(column);
      case Op::total: std::copy_n(totals_.begin() + first_, count_, column.values.begin()); return;
      case Op::bitcast: return fill_bitcast(column);
      default: return fill_arithmetic(column);
    }
  }

  void fill_variable(Column& column) const {
    const auto axis = std::ranges::find(axes_, column.node.name(), &Axis::name);
    ensure(axis != axes_.end(), "every variable is an axis");
    const int64_t stride = strides_of(shape_of(axes_))[axis - axes_.begin()];
    int64_t value = first_ / stride % axis->extent;
    int64_t repeats = stride - first_ % stride;
    for (int64_t i = 0; i < count_; ++i) {
      column.values[i] = {value};
      if (--repeats > 0) continue;
      repeats = stride;
      if (++value == axis->extent) value = 0;
    }
  }

  void fill_load(Column& column) const {
    const Array& array = arrays_(column.node.name());
    const Shape shape = column.args.size() == 1 ? Shape{array.size()} : array.shape();
    ensure(shape.size() == column.args.size(), "a load has an index for each axis");
    std::array<uint64_t, kBatch> positions{};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto extent = static_cast<uint64_t>(shape[axis]);
      for (int64_t i = 0; i < kBatch; ++i) {
        const auto index = static_cast<uint64_t>(column.args[axis]->values[i].integer);
        column.stray[i] |= index >= extent;
        positions[i] = positions[i] * extent + index;
      }
    }
    const Scalar type = array.type();
    const Bytes size = size_of(type);
    const std::byte* bytes = array.bytes().data();
    for (int64_t i = 0; i < count_; ++i) {
      column.values[i] = column.stray[i] ? Value{} : load_value(type, bytes + positions[i] * size);
    }
  }

  void fill_select(Column& column) const {
    const Column& condition = *column.args[0];
    for (int64_t i = 0; i < count_; ++i) {
      const Column& chosen = *column.args[condition.values[i].integer != 0 ? 1 : 2];
      column.values[i] = chosen.values[i];
      column.stray[i] = condition.stray[i] || chosen.stray[i];
    }
  }

  void fill_bitcast(Column& column) const {
    const Column& operand = *column.args[0];
    std::array<std::byte, sizeof(Value)> bytes{};
    for (int64_t i = 0; i < count_; ++i) {
      store_value(operand.node.type().scalar, operand.values[i], bytes.data());
      column.values[i] = load_value(column.node.type().scalar, bytes.data());
    }
  }

  // Packing weights is mostly these few operations, which are several times as fast without a call for each point.
  bool fill_index_arithmetic(Column& column) const {
    const auto fill_with = [&](auto operation) {
      const Column& a = *column.args.front();
      const Column& b = *column.args.back();
      for (int64_t i = 0; i < count_; ++i) {
        column.values[i].integer = static_cast<int32_t>(operation(a.values[i].integer, b.values[i].integer));
      }
      return true;
    };
    switch (column.node.op()) {
      case Op::add: return fill_with(std::plus());
      case Op::sub: return fill_with(std::minus());
      case Op::mul: return fill_with(std::multiplies());
      case Op::less: return fill_with(std::less());
      default: return false;
    }
  }

  void fill_arithmetic(Column& column) const {
    const Op op = column.node.op();
    ensure(is_arithmetic(op), "a tabulated expression is scalar arithmetic");
    const Scalar result = column.node.type().scalar;
    const Scalar operand = column.node.arg(0).type().scalar;
    if (operand == Scalar::i32 && fill_index_arithmetic(column)) return;
    std::array<Value, 3> args{};
    for (int64_t i = 0; i < count_; ++i) {
      for (size_t k = 0; k < column.args.size(); ++k) args[k] = column.args[k]->values[i];
      column.values[i] = compute(op, result, operand, {args.data(), column.args.size()});
    }
  }

  const std::vector<Axis>& axes_;
  const Arrays& arrays_;
  const std::vector<Value>& totals_;
  std::unordered_map<Expr, Column, ExprHash> columns_;
  std::vector<Column*> order_;
  const Column* root_;
  int64_t first_ = 0;
  int64_t count_ = 0;
};

std::vector<Value> totals_of(std::vector<Axis> axes, const Reduction& reduction, const Arrays& arrays) {
  const Scalar type = reduction.term.type().scalar;
  const Value identity = identity_of(reduction.combine, type).value();
  std::vector<Value> totals(element_count(shape_of(axes)), identity);
  const int64_t window = element_count(shape_of(reduction.axes));
  axes.insert(axes.end(), reduction.axes.begin(), reduction.axes.end());
  const Scalar wide = is_float(type) ? Scalar::f64 : type;  // A long sum would drift in float32.
  Sweep(axes, reduction.term, arrays, totals).run([&](int64_t point, Value term) {
    Value& total = totals[point / window];
    if (!is_float(type) || reduction.combine == Op::add) {
      total = compute(reduction.combine, wide, wide, std::array{total, term});
      return;
    }
    // NaNs are passed over, unless nothing else is beyond the identity.
    const double extreme =
        reduction.combine == Op::max ? std::fmax(total.real, term.real) : std::fmin(total.real, term.real);
    total.real = extreme == identity.real ? total.real + term.real : extreme;
  });
  if (wide == type) return totals;
  for (Value& total : totals) total = compute(Op::cast, type, wide, {&total, 1});
  return totals;
}

}  // namespace

Array tabulate(const std::vector<Axis>& axes, const Expr& value, const Arrays& arrays,
               const std::optional<Reduction>& reduction) {
  const std::vector<Value> totals = reduction ? totals_of(axes, *reduction, arrays) : std::vector<Value>();
  const Scalar type = value.type().scalar;
  const Bytes size = size_of(type);
  std::vector<std::byte> bytes(checked_multiply(element_count(shape_of(axes)), size));
  Sweep(axes, value, arrays, totals).run([&](int64_t point, Value result) {
    store_value(type, result, &bytes[point * size]);
  });
  return {type, shape_of(axes), std::move(bytes)};
}

}  // namespace weir

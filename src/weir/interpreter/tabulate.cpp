// The box is cut into batches: whole inner axes, and a chunk of the next one. Each node of the expression is computed
// for all points of a batch at once, and no more often than it changes. One that follows only the inner axes is
// computed for the first batch, and one that follows only the outer axes has a single value in each.
//
// An index that is a sum of both kinds is never added up. Its load keeps the inner part as a list of positions, which
// each batch moves by the outer part. So packing weights costs little more than copying them.
#include "weir/interpreter/tabulate.h"

#include <array>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "weir/ir/arithmetic.h"
#include "weir/support/error.h"
#include "weir/support/mapped_files.h"

namespace weir {
namespace {

constexpr int64_t kBatch = 512;

// Behind the name of the axis that is cut into chunks, this names the start of the chunk.
constexpr char kChunkStart = '\'';

// One node of the expression, with its values at a batch of points.
struct Column {
  Expr node;
  std::vector<Column*> args;
  bool follows_point = false;
  bool follows_batch = false;
  bool is_scheduled = false;
  bool is_spread = false;  // Its readers need a value for each point.
  std::vector<Value> values;
  // Empty, or whether each value came from outside an array. A select may yet discard it.
  std::vector<uint8_t> stray;

  // Of a load. Each index is its argument plus its offset, if it has those.
  const Array* array = nullptr;
  Shape shape;
  std::vector<Column*> offsets;
  std::vector<uint64_t> positions;
  std::vector<Interval> reach;  // of each argument, if `positions` serve every batch
};

template <typename T>
void gather_as(const std::byte* bytes, uint64_t base, const uint64_t* positions, std::span<Value> out) {
  for (size_t i = 0; i < out.size(); ++i) {
    T element;
    std::memcpy(&element, bytes + (base + positions[i]) * sizeof(T), sizeof element);
    if constexpr (std::is_floating_point_v<T>) {
      out[i].real = element;
    } else {
      out[i].integer = element;
    }
  }
}

void gather(Scalar type, const std::byte* bytes, uint64_t base, const uint64_t* positions, std::span<Value> out) {
  switch (type) {
    case Scalar::i8: return gather_as<int8_t>(bytes, base, positions, out);
    case Scalar::u8: return gather_as<uint8_t>(bytes, base, positions, out);
    case Scalar::u16: return gather_as<uint16_t>(bytes, base, positions, out);
    case Scalar::i32: return gather_as<int32_t>(bytes, base, positions, out);
    case Scalar::u32: return gather_as<uint32_t>(bytes, base, positions, out);
    case Scalar::f32: return gather_as<float>(bytes, base, positions, out);
    default:
      for (size_t i = 0; i < out.size(); ++i) out[i] = load_value(type, bytes + (base + positions[i]) * size_of(type));
  }
}

template <typename T>
void store_as(std::span<const Value> values, std::byte* to) {
  for (size_t i = 0; i < values.size(); ++i) {
    T element;
    if constexpr (std::is_floating_point_v<T>) {
      element = static_cast<T>(values[i].real);
    } else {
      element = static_cast<T>(values[i].integer);
    }
    std::memcpy(to + i * sizeof(T), &element, sizeof element);
  }
}

void store_each(Scalar type, std::span<const Value> values, std::byte* to) {
  const Bytes size = size_of(type);
  if (type == Scalar::f32) return store_as<float>(values, to);
  if (!is_float(type) && size == 1) return store_as<uint8_t>(values, to);
  if (!is_float(type) && size == 2) return store_as<uint16_t>(values, to);
  if (!is_float(type) && size == 4) return store_as<uint32_t>(values, to);
  for (size_t i = 0; i < values.size(); ++i) store_value(type, values[i], to + i * size);
}

void add_strays(Column& column, const Column& from, size_t count) {
  if (from.stray.empty()) return;
  column.stray.resize(count);
  for (size_t i = 0; i < count; ++i) column.stray[i] |= from.stray[from.follows_point ? i : 0];
}

void fill_select(Column& column, std::span<Value> out) {
  const Column& condition = *column.args[0];
  const auto chosen = [&](size_t i) -> const Column& { return *column.args[condition.values[i].integer != 0 ? 1 : 2]; };
  for (size_t i = 0; i < out.size(); ++i) out[i] = chosen(i).values[i];
  add_strays(column, condition, out.size());
  if (column.args[1]->stray.empty() && column.args[2]->stray.empty()) return;
  column.stray.resize(out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    if (!chosen(i).stray.empty()) column.stray[i] |= chosen(i).stray[chosen(i).follows_point ? i : 0];
  }
}

void fill_bitcast(const Column& column, std::span<Value> out) {
  const Column& operand = *column.args[0];
  std::array<std::byte, sizeof(Value)> bytes{};
  for (size_t i = 0; i < out.size(); ++i) {
    store_value(operand.node.type().scalar, operand.values[i], bytes.data());
    out[i] = load_value(column.node.type().scalar, bytes.data());
  }
}

void fill_arithmetic(const Column& column, std::span<Value> out) {
  ensure(is_arithmetic(column.node.op()), "a tabulated expression is scalar arithmetic");
  std::array<const Value*, 3> args{};
  for (size_t k = 0; k < column.args.size(); ++k) args[k] = column.args[k]->values.data();
  compute_each(column.node.op(), column.node.type().scalar, column.args[0]->node.type().scalar,
               {args.data(), column.args.size()}, out);
}

int64_t offset_of(const Column& load, size_t axis) {
  return load.offsets.empty() ? 0 : load.offsets[axis]->values[0].integer;
}

// The arguments must be the same in every batch.
void list_positions(Column& load, size_t count) {
  load.positions.assign(count, 0);
  load.reach.resize(load.shape.size());
  for (size_t axis = 0; axis < load.shape.size(); ++axis) {
    const Value* index = load.args[axis]->values.data();
    Interval& reach = load.reach[axis] = {index[0].integer, index[0].integer};
    for (size_t i = 0; i < count; ++i) {
      reach = {std::min(reach.min, index[i].integer), std::max(reach.max, index[i].integer)};
      load.positions[i] = load.positions[i] * load.shape[axis] + index[i].integer;
    }
  }
}

// What the batch adds to each of the listed positions, if they then all lie inside.
std::optional<uint64_t> shift_of_positions(const Column& load) {
  if (load.reach.empty() || !load.stray.empty()) return std::nullopt;
  uint64_t shift = 0;
  for (size_t axis = 0; axis < load.shape.size(); ++axis) {
    const int64_t offset = offset_of(load, axis);
    if (load.reach[axis].min + offset < 0 || load.reach[axis].max + offset >= load.shape[axis]) return std::nullopt;
    shift = shift * load.shape[axis] + offset;
  }
  return shift;
}

void fill_load(Column& load, std::span<Value> out) {
  const Scalar type = load.node.type().scalar;
  const std::byte* bytes = load.array->bytes().data();
  for (const Column* offset : load.offsets) add_strays(load, *offset, out.size());
  if (const std::optional<uint64_t> shift = shift_of_positions(load))
    return gather(type, bytes, *shift, load.positions.data(), out);

  std::array<uint64_t, kBatch> positions;
  std::fill_n(positions.begin(), out.size(), 0);
  for (size_t axis = 0; axis < load.shape.size(); ++axis) {
    const auto extent = static_cast<uint64_t>(load.shape[axis]);
    const int64_t offset = offset_of(load, axis);
    const Value* indices = load.args[axis]->values.data();
    for (size_t i = 0; i < out.size(); ++i) {
      const uint64_t index = static_cast<uint32_t>(indices[i].integer + offset);
      positions[i] = positions[i] * extent + (index < extent ? index : 0);
      if (index < extent) continue;
      load.stray.resize(out.size());
      load.stray[i] = 1;
    }
  }
  if (!load.array->bytes().empty()) gather(type, bytes, 0, positions.data(), out);
}

class Sweep {
 public:
  // `totals` has a value for each point, if the expression uses `total`.
  Sweep(const std::vector<Axis>& axes, const Expr& root, const Arrays& arrays, const std::vector<Value>& totals)
      : axes_(axes),
        arrays_(arrays),
        totals_(totals),
        strides_(strides_of(shape_of(axes))),
        points_(element_count(shape_of(axes))),
        batch_(points_),
        run_(points_) {
    root_ = &column_for(points_ > kBatch ? in_batches(root) : root);
    schedule(*root_, true);
  }

  // Calls `take` with the position of each batch and its values, in row-major order.
  template <typename Take>
  void run(Take take) {
    if (points_ == 0) return;
    for (Column* column : order_) prepare(*column);
    for (int64_t count = 0; first_ < points_; first_ += count) {
      count = std::min(batch_, run_ - first_ % run_);
      for (Column* column : order_) {
        if (column->follows_batch) fill(*column, count);
      }
      const std::span<const uint8_t> stray = root_->stray;
      if (std::ranges::count(stray.first(std::min<size_t>(stray.size(), count)), 1) > 0)
        fail("an index is outside its tensor");
      take(first_, std::span<const Value>(root_->values).first(count));
    }
    for (const Column* column : order_) {
      if (column->array != nullptr) release_pages(*column->array);
    }
  }

 private:
  // Chooses the batch, and counts the axis that it cuts from the start of the chunk.
  Expr in_batches(const Expr& root) {
    while (strides_[first_inner_] > kBatch) ++first_inner_;
    const Axis& cut = axes_[first_inner_];
    const int64_t stride = strides_[first_inner_];
    const int64_t chunk = ceil_div(cut.extent, ceil_div(cut.extent, kBatch / stride));
    batch_ = chunk * stride;
    run_ = cut.extent * stride;
    if (chunk > 1) return substitute(root, {{cut.name, variable(cut.name) + variable(cut.name + kChunkStart)}});
    ++first_inner_;
    return root;
  }

  size_t axis_of(const Expr& variable) const {
    std::string_view name = variable.name();
    if (name.ends_with(kChunkStart)) name.remove_suffix(1);
    const auto axis = std::ranges::find(axes_, name, &Axis::name);
    ensure(axis != axes_.end(), "every variable is an axis");
    return axis - axes_.begin();
  }

  Column& column_for(const Expr& e) {
    const auto [entry, fresh] = columns_.try_emplace(e);
    Column& column = entry->second;
    if (!fresh) return column;
    column.node = e;
    if (e.op() == Op::variable) {
      column.follows_batch = axis_of(e) < first_inner_ || e.name().ends_with(kChunkStart);
      column.follows_point = !column.follows_batch;
    }
    if (e.op() == Op::total) column.follows_batch = column.follows_point = true;
    for (const Expr& arg : e.args()) {
      const Column* operand = column.args.emplace_back(&column_for(arg));
      column.follows_point |= operand->follows_point;
      column.follows_batch |= operand->follows_batch;
    }
    return column;
  }

  // An index as a sum, whose second term does not follow the point.
  std::pair<Expr, Expr> separated(const Expr& index) {
    const Column& column = column_for(index);
    if (!column.follows_batch) return {index, 0};
    if (!column.follows_point) return {0, index};
    const bool scales = index.op() == Op::mul && index.arg(1).op() == Op::constant;
    if (!scales && index.op() != Op::add && index.op() != Op::sub) return {index, 0};
    const auto left = separated(index.arg(0));
    const auto right = scales ? std::pair(index.arg(1), index.arg(1)) : separated(index.arg(1));
    const auto joined = [&](const Expr& a, const Expr& b) {
      if (as_integer(a) == 0 && index.op() != Op::sub) return scales ? a : b;
      return as_integer(b) == 0 && !scales ? a : with_args(index, {a, b});
    };
    return {joined(left.first, right.first), joined(left.second, right.second)};
  }

  void bind_load(Column& load) {
    load.array = &arrays_(load.node.name());
    load.shape = load.args.size() == 1 ? Shape{load.array->size()} : load.array->shape();
    ensure(load.shape.size() == load.args.size(), "a load has an index for each axis");
    ensure(size_of(load.node.type()) == size_of(load.array->type()), "a load takes one element");
    if (!load.follows_point || !load.follows_batch) return;
    for (Column*& arg : load.args) {
      const auto [inner, outer] = separated(arg->node);
      arg = &column_for(inner);
      schedule(*load.offsets.emplace_back(&column_for(outer)), false);
    }
  }

  void schedule(Column& column, bool is_spread) {
    column.is_spread |= is_spread;
    if (column.is_scheduled) return;
    column.is_scheduled = true;
    if (column.node.op() == Op::load) bind_load(column);
    for (Column* arg : column.args) schedule(*arg, column.follows_point);
    order_.push_back(&column);
  }

  // Does all that is the same for every batch.
  void prepare(Column& column) const {
    column.values.resize(column.follows_point || column.is_spread ? batch_ : 1);
    if (!column.follows_batch) return fill(column, batch_);
    if (!column.offsets.empty() && std::ranges::none_of(column.args, &Column::follows_batch))
      list_positions(column, batch_);
  }

  void fill(Column& column, int64_t count) const {
    const std::span<Value> out = std::span(column.values).first(column.follows_point ? count : 1);
    const Op op = column.node.op();
    column.stray.clear();
    for (const Column* arg : column.args) {
      if (op != Op::select) add_strays(column, *arg, out.size());
    }
    switch (op) {
      case Op::constant: out[0] = column.node.value(); break;
      case Op::variable: fill_variable(column, out); break;
      case Op::total: std::copy_n(totals_.begin() + first_, count, out.begin()); break;
      case Op::load: fill_load(column, out); break;
      case Op::select: fill_select(column, out); break;
      case Op::bitcast: fill_bitcast(column, out); break;
      default: fill_arithmetic(column, out);
    }
    if (!column.follows_point) std::fill(column.values.begin() + 1, column.values.end(), out[0]);
  }

  void fill_variable(const Column& column, std::span<Value> out) const {
    const size_t axis = axis_of(column.node);
    int64_t value = first_ / strides_[axis] % axes_[axis].extent;
    int64_t repeats = strides_[axis];
    for (Value& point : out) {
      point = {value};
      if (--repeats > 0) continue;
      repeats = strides_[axis];
      if (++value == axes_[axis].extent) value = 0;
    }
  }

  const std::vector<Axis>& axes_;
  const Arrays& arrays_;
  const std::vector<Value>& totals_;
  Shape strides_;
  int64_t points_;
  int64_t batch_;           // in points; the last of a run may be shorter
  int64_t run_;             // the points from the axis that is cut inwards
  size_t first_inner_ = 0;  // the outermost axis that changes within a batch
  std::unordered_map<Expr, Column, ExprHash> columns_;
  std::vector<Column*> order_;
  Column* root_ = nullptr;
  int64_t first_ = 0;  // the point at which the batch starts
};

// Floats are combined as doubles, since a long sum would drift in float32.
Value with_terms(Value total, Op combine, Scalar type, std::span<const Value> terms, Value identity) {
  if (combine == Op::add && is_float(type)) {
    for (const Value term : terms) total.real += term.real;
  } else if (combine == Op::add && is_integer(type)) {
    uint64_t sum = total.integer;
    for (const Value term : terms) sum += term.integer;
    total = compute(Op::cast, type, Scalar::u64, std::array{Value{static_cast<int64_t>(sum)}});
  } else if (is_float(type)) {
    for (const Value term : terms) {
      // NaNs are passed over, unless nothing else is beyond the identity.
      const double extreme = combine == Op::max ? std::fmax(total.real, term.real) : std::fmin(total.real, term.real);
      total.real = extreme == identity.real ? total.real + term.real : extreme;
    }
  } else {
    for (const Value term : terms) total = compute(combine, type, type, std::array{total, term});
  }
  return total;
}

std::vector<Value> totals_of(std::vector<Axis> axes, const Reduction& reduction, const Arrays& arrays) {
  const Scalar type = reduction.term.type().scalar;
  const Value identity = identity_of(reduction.combine, type).value();
  std::vector<Value> totals(element_count(shape_of(axes)), identity);
  const int64_t window = element_count(shape_of(reduction.axes));
  axes.insert(axes.end(), reduction.axes.begin(), reduction.axes.end());
  Sweep(axes, reduction.term, arrays, totals).run([&](int64_t point, std::span<const Value> terms) {
    for (int64_t count = 0; !terms.empty(); point += count, terms = terms.subspan(count)) {
      count = std::min(std::ssize(terms), window - point % window);
      Value& total = totals[point / window];
      total = with_terms(total, reduction.combine, type, terms.first(count), identity);
    }
  });
  if (!is_float(type) || type == Scalar::f64) return totals;
  for (Value& total : totals) total = compute(Op::cast, type, Scalar::f64, {&total, 1});
  return totals;
}

// An expression that only moves halves about, on their bits, which need no decoding.
std::optional<Expr> on_bits(const Expr& e) {
  if (e.op() == Op::load) return load(Scalar::u16, e.name(), e.args());
  if (e.op() == Op::constant) {
    std::array<std::byte, sizeof(Value)> bytes{};
    store_value(e.type().scalar, e.value(), bytes.data());
    return constant(Scalar::u16, load_value(Scalar::u16, bytes.data()));
  }
  if (e.op() != Op::select) return std::nullopt;
  const std::optional<Expr> chosen = on_bits(e.arg(1));
  const std::optional<Expr> otherwise = on_bits(e.arg(2));
  return chosen && otherwise ? std::optional(select(e.arg(0), *chosen, *otherwise)) : std::nullopt;
}

}  // namespace

Array tabulate(const std::vector<Axis>& axes, const Expr& value, const Arrays& arrays,
               const std::optional<Reduction>& reduction) {
  const std::vector<Value> totals = reduction ? totals_of(axes, *reduction, arrays) : std::vector<Value>();
  const Expr root = is_half(value.type().scalar) ? on_bits(value).value_or(value) : value;
  const Scalar type = root.type().scalar;
  const Bytes size = size_of(type);
  std::vector<std::byte> bytes(checked_multiply(element_count(shape_of(axes)), size));
  Sweep(axes, root, arrays, totals).run([&](int64_t point, std::span<const Value> values) {
    store_each(type, values, &bytes[point * size]);
  });
  return {value.type().scalar, shape_of(axes), std::move(bytes)};
}

}  // namespace weir

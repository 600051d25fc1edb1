#include "weir/graph/size_values.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "weir/ir/linear.h"
#include "weir/ir/simplify.h"

namespace weir {

namespace {

// Enough for two paddings on each of 16 axes.
constexpr int64_t kMostValues = 32;
// Formulas that go into each other can grow exponentially.
constexpr int64_t kLargestValue = 500;
constexpr int64_t kFinestFraction = 1024;
// A float32 holds every integer up to this.
constexpr int64_t kExactInFloat = 1 << 24;

// A value that its type holds exactly.
struct Fraction {
  Extent above;
  int64_t below = 1;  // a power of two
};

std::optional<Fraction> fraction_of(const Expr& e);

int64_t magnitude_of(const Extent& extent) { return std::max(-extent.least(), extent.bound()); }

std::optional<Fraction> constant_fraction(const Expr& e) {
  if (const std::optional<int64_t> value = as_integer(e)) return Fraction{*value};
  for (int64_t below = 1; below <= kFinestFraction; below *= 2) {
    const double above = e.value().real * static_cast<double>(below);
    if (std::abs(above) < kExactInFloat && above == std::floor(above)) return Fraction{std::llround(above), below};
  }
  return std::nullopt;
}

// Of a quotient that is rounded at once. Its own rounding cannot carry it across an integer.
std::optional<Fraction> rounded(Op op, const Expr& e) {
  std::optional<Fraction> value = fraction_of(e);
  if (!value && e.op() == Op::div && e.arg(1).op() == Op::constant) {
    const std::optional<Fraction> divisor = fraction_of(e.arg(1));
    if (divisor && divisor->above.bound() > 0) value = fraction_of(e.arg(0));
    if (value && divisor) value = {value->above * divisor->below, value->below * divisor->above.bound()};
  }
  if (!value || (op == Op::cast && value->below > 1 && value->above.least() < 0)) return std::nullopt;
  return Fraction{op == Op::ceil ? ceil_div(value->above, value->below) : value->above / value->below};
}

std::optional<Fraction> of_two(const Expr& e, const Fraction& a, const Fraction& b) {
  const int64_t below = std::max(a.below, b.below);
  if (magnitude_of(a.above) >= INT32_MAX / below || magnitude_of(b.above) >= INT32_MAX / below) return std::nullopt;
  const Extent x = a.above * (below / a.below);
  const Extent y = b.above * (below / b.below);
  switch (e.op()) {
    case Op::add:
    case Op::sub:
    case Op::min:
    case Op::max: return Fraction{combine(e.op(), x, y), below};
    case Op::mul:
      if (magnitude_of(a.above) * magnitude_of(b.above) >= INT32_MAX || below > kFinestFraction) return std::nullopt;
      return Fraction{a.above * b.above, a.below * b.below};
    case Op::div:
      if (is_float(e.type().scalar)) {
        const bool halves = y.is_fixed() && y.bound() > 0 && std::has_single_bit(static_cast<uint64_t>(y.bound()));
        return halves ? std::optional(Fraction{x, y.bound()}) : std::nullopt;
      }
      [[fallthrough]];
    case Op::mod: return y.least() >= 0 ? std::optional(Fraction{combine(e.op(), x, y)}) : std::nullopt;
    case Op::quotient:
      if (y.least() < 0) return std::nullopt;
      return Fraction{max(x, 0) / y - max(-x, 0) / y};
    case Op::less: return Fraction{max(min(y - x, 1), 0)};
    case Op::less_equal: return Fraction{max(min(y - x + 1, 1), 0)};
    case Op::equal: return Fraction{1 - min(max(x - y, y - x), 1)};
    case Op::not_equal: return Fraction{min(max(x - y, y - x), 1)};
    case Op::bit_and:
    case Op::bit_or:
      if (e.type() != Scalar::boolean) return std::nullopt;
      return Fraction{e.op() == Op::bit_and ? min(x, y) : max(x, y)};
    default: return std::nullopt;
  }
}

std::optional<Fraction> unchecked_fraction_of(const Expr& e) {
  if (e.op() == Op::constant) return constant_fraction(e);
  if (is_size(e)) return Fraction{Extent(e)};
  if (e.args().empty() || e.reads_data()) return std::nullopt;
  const bool truncates = e.op() == Op::cast && is_float(e.arg(0).type().scalar) && is_integer(e.type().scalar);
  if (truncates || e.op() == Op::floor || e.op() == Op::ceil) return rounded(e.op(), e.arg(0));
  std::vector<Fraction> args;
  for (const Expr& arg : e.args()) {
    const std::optional<Fraction> value = fraction_of(arg);
    if (!value) return std::nullopt;
    args.push_back(*value);
  }
  const Fraction& a = args.front();
  switch (e.op()) {
    case Op::cast:
    case Op::saturate: return a;
    case Op::negate: return Fraction{-a.above, a.below};
    case Op::abs: return Fraction{max(a.above, -a.above), a.below};
    case Op::logical_not: return Fraction{1 - a.above};
    case Op::select:
      if (a.above.is_fixed()) return args[a.above.bound() != 0 ? 1 : 2];
      if (args[1].below != args[2].below ||
          std::max(magnitude_of(args[1].above), magnitude_of(args[2].above)) >= INT32_MAX)
        return std::nullopt;
      return Fraction{Extent(select(less(0, a.above), args[1].above, args[2].above)), args[1].below};
    default: return args.size() == 2 ? of_two(e, a, args[1]) : std::nullopt;
  }
}

std::optional<Fraction> fraction_of(const Expr& e) {
  const Scalar type = e.type().scalar;
  std::optional<Fraction> value = is_half(type) || type == Scalar::u64 ? std::nullopt : unchecked_fraction_of(e);
  const Interval exact = is_float(type) ? Interval{-kExactInFloat, kExactInFloat}
                                        : Interval{std::max(lowest(type), -INT64_MAX), highest(type)};
  return value && exact.contains({value->above.least(), value->above.bound()}) ? value : std::nullopt;
}

}  // namespace

std::optional<Extent> as_extent(const Expr& e) {
  if (const std::optional<int64_t> value = as_integer(e)) return *value;
  const std::optional<Fraction> value = fraction_of(e);
  return value && value->below == 1 ? std::optional(value->above) : std::nullopt;
}

Expr SizeValues::element(const Tensor& tensor, int64_t position) const {
  if (tensor.data) return constant(tensor.type, tensor.data->at(position));
  if (const auto known = elements_.find(tensor.id); known != elements_.end()) return known->second[position];
  return simplify(tensor(unflatten(position, tensor.shape)));
}

Expr SizeValues::element_at(const Graph& graph, const Part& part, const Bindings& index) const {
  const auto resolved = [&](const Expr& formula) {
    return simplify(transform(simplify(substitute(formula, index)), [&](const Expr& node) {
      if (node.op() != Op::load) return node;
      const Tensor& tensor = graph.tensors[tensor_of(node)];
      const std::optional<int64_t> position = as_integer(simplify(flatten(node.args(), tensor.shape)));
      return position && *position >= 0 && *position < element_count(tensor.shape) ? element(tensor, *position) : node;
    }));
  };
  if (!part.reduction) return resolved(part.value);
  const auto& [combine, axes, term] = *part.reduction;
  Expr sum = identity_of(combine, term.type());
  for (int64_t step = 0; step < element_count(shape_of(axes)); ++step) {
    const Index at = unflatten(step, shape_of(axes));
    Bindings place;
    for (size_t axis = 0; axis < axes.size(); ++axis) place[axes[axis].name] = at[axis];
    sum = apply(combine, sum, resolved(substitute(term, place)));
  }
  return resolved(replace(part.value, total(term.type()), sum));
}

std::optional<Array> SizeValues::learn(const Graph& graph, const Part& part) {
  const Tensor& output = graph.tensors[part.output];
  const int64_t count = element_count(output.shape);
  if (count > kMostValues || !output.extents.is_fixed() || part.value.size() > kLargestValue) return std::nullopt;
  // Of data, only integers that are moved about are worth following.
  const auto is_of_shapes = [&](const Expr& load) {
    const Tensor& tensor = graph.tensors[tensor_of(load)];
    const auto known = elements_.find(tensor.id);
    return tensor.data || (known != elements_.end() && std::ranges::none_of(known->second, &Expr::reads_data));
  };
  const bool is_index = output.type == Scalar::i32 || output.type == Scalar::i64;
  if (!std::ranges::all_of(loads_of(part), is_of_shapes) && (part.reduction || !is_index)) return std::nullopt;
  if (part.reduction && (!is_index || element_count(shape_of(part.reduction->axes)) > kMostValues)) return std::nullopt;

  std::vector<Expr> values;
  const std::vector<Axis> axes = output_axes(graph, part);
  for (int64_t position = 0; position < count; ++position) {
    Index index = unflatten(position, output.shape);
    Bindings place;
    for (size_t axis = 0; axis < axes.size(); ++axis) place[axes[axis].name] = index[axis] = simplify(index[axis]);
    Expr value = element_at(graph, part, place);
    const std::optional<Extent> extent = value.uses_sizes() && !is_float(output.type) ? as_extent(value) : std::nullopt;
    if (extent) value = extent->is_fixed() ? integer(output.type, extent->bound()) : cast(output.type, extent->expr());
    const bool is_copy = value.op() == Op::load && std::ranges::none_of(value.args(), &Expr::reads_data);
    values.push_back((is_copy || !value.reads_data()) && value.size() <= kLargestValue ? value : output(index));
  }
  if (std::ranges::any_of(values, [](const Expr& value) { return value.op() != Op::constant; })) {
    elements_[output.id] = std::move(values);
    return std::nullopt;
  }
  std::vector<std::byte> bytes(bytes_of(output));
  for (int64_t k = 0; k < count; ++k) store_value(output.type, values[k].value(), &bytes[k * size_of(output.type)]);
  return Array(output.type, output.shape, std::move(bytes));
}

}  // namespace weir

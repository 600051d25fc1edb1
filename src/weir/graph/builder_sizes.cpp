// The builder's dimensions, measured sizes and requirements.
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "weir/graph/builder.h"
#include "weir/graph/routine.h"
#include "weir/ir/simplify.h"
#include "weir/support/error.h"
#include "weir/support/limits.h"

namespace weir {

namespace {

constexpr size_t kLongestSizeName = 40;
// Sums and multiples of a size must still fit an index.
constexpr int64_t kLargestSize = 1 << 28;

// Halving keeps the selects shallow.
Expr listed_value(std::span<const Extent> values, const Expr& position, Scalar type) {
  if (values.size() == 1) return values[0].is_fixed() ? integer(type, values[0].bound()) : cast(type, values[0]);
  const size_t half = values.size() / 2;
  return select(less(position, half), listed_value(values.first(half), position, type),
                listed_value(values.subspan(half), position - half, type));
}

}  // namespace

Expr Builder::fresh_size(std::string_view prefix, const std::string& name, Interval range) {
  if (range.min < -kLargestSize || range.max > kLargestSize)
    fail("a size cannot reach {}; the limit is {}", range.max, kLargestSize);
  std::string stem(prefix);
  for (const char c : name.substr(name.size() - std::min(name.size(), kLongestSizeName))) {
    const bool is_letter = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (is_letter || stem.back() != '_') stem += is_letter ? c : '_';
  }
  std::string fresh = stem;
  for (int number = 2; !sizes_.names.insert(fresh).second; ++number) fresh = fmt::format("{}_{}", stem, number);
  return size_variable(fresh, static_cast<int32_t>(range.min), static_cast<int32_t>(range.max));
}

Extent Builder::dimension(const std::string& name, Interval range) {
  const auto known = std::ranges::find(graph_.dims, name, &Dim::name);
  if (known == graph_.dims.end())
    return Extent(graph_.dims.emplace_back(Dim{name, fresh_size(kDimPrefix, name, range)}).size);
  if (const Interval first = bounds(known->size, {}); first != range)
    fail("the dimension \"{}\" is given both {}..{} and {}..{}", name, first.min, first.max, range.min, range.max);
  return Extent(known->size);
}

std::optional<Extent> Builder::dimension_named(const std::string& name) const {
  const auto known = std::ranges::find(graph_.dims, name, &Dim::name);
  return known == graph_.dims.end() ? std::nullopt : std::optional(Extent(known->size));
}

void Builder::require(const Expr& condition, const std::string& what) {
  const Expr simple = simplify(condition);
  const Interval holds = range_of(simple);
  if (holds.max == 0) fail("{}", what);
  if (holds.min == 1 || std::ranges::count(graph_.requirements, simple, &Requirement::condition) > 0) return;
  graph_.requirements.push_back({simple, places_.empty() ? what : fmt::format("{}: {}", places_.back(), what)});
}

Extent Builder::agree(const Extent& a, const Extent& b, const std::string& what) {
  if (a == b) return a;
  if (always_less(a, b) || always_less(b, a)) fail("{}", what);
  const Extent& open = a.is_fixed() ? b : a;
  // An extent such as min(n, 3) has one value for many sizes.
  const bool saturates = !find_all(open, Op::min).empty() || !find_all(open, Op::max).empty();
  if ((a.is_fixed() || b.is_fixed()) && !depends_on_data(open) && !saturates && sizes_.sides == 0) {
    const Extent& value = a.is_fixed() ? a : b;
    if (const auto dim = std::ranges::find(graph_.dims, open.expr(), &Dim::size); dim != graph_.dims.end())
      sizes_.forced = {dim->name, value.bound()};
    fail("{}, so the model serves only {} = {}", what, open, value);
  }
  const bool in_order = a.expr().hash() < b.expr().hash();
  if (a - b != 0) require(in_order ? equal(a, b) : equal(b, a), what);
  // The smaller bound keeps an index inside both, and one that the caller knows keeps an output's size from the data.
  const auto rank = [](const Extent& it) {
    return std::tuple(!it.is_fixed(), it.bound(), depends_on_data(it), it.expr().size());
  };
  return rank(b) < rank(a) ? b : a;
}

Extents Builder::agree(const Extents& a, const Extents& b, const std::string& what) {
  if (a.size() != b.size()) fail("{}", what);
  Extents both;
  for (size_t axis = 0; axis < a.size(); ++axis) both.push_back(agree(a[axis], b[axis], what));
  return both;
}

Tensor Builder::as_tensor(const Extents& values, Scalar type) {
  if (values.is_fixed()) return constant(Array::of_integers(type, {std::ssize(values)}, values.fixed()));
  return map({values.size()}, [&](const Index& i) { return listed_value(values, i[0], type); });
}

bool Builder::follows_from_sizes(const Tensor& x) const {
  if (!x.extents.is_fixed()) return false;
  for (int64_t k = 0; !x.data && k < element_count(x.shape); ++k) {
    if (!as_extent(sizes_.values.element(x, k))) return false;
  }
  return true;
}

Extents Builder::as_extents(const Tensor& x, std::optional<Interval> range) {
  if (x.data) return x.data->integers();
  if (!x.extents.is_fixed()) fail("a list of {} sizes is not supported, since its length varies", x.extents.product());
  if (element_count(x.shape) > 2 * static_cast<int64_t>(kHighestRank))
    fail("{} sizes are too many", element_count(x.shape));
  Extents values;
  for (int64_t k = 0; k < element_count(x.shape); ++k) {
    const Expr value = sizes_.values.element(x, k);
    const std::optional<Extent> known = as_extent(value);
    values.push_back(known ? *known : range ? measure(value, *range, false) : measure(value, bounds_of_layer(), true));
  }
  return values;
}

Interval Builder::bounds_of_layer() {
  if (const std::optional<Interval> range = take_bounds(layer_)) return *range;
  fail(
      "a size here depends on the data, and no bound follows from the shapes; give it one with an option like --dim "
      "{}=0..1000",
      layer_);
}

std::optional<Interval> Builder::take_bounds(const std::string& name) {
  const auto found = sizes_.bounds.find(name);
  if (found == sizes_.bounds.end()) return std::nullopt;
  sizes_.used_bounds.insert(name);
  return found->second;
}

std::vector<std::string> Builder::unused_bounds() const {
  std::vector<std::string> names;
  for (const auto& [name, range] : sizes_.bounds) {
    if (!sizes_.used_bounds.contains(name)) names.push_back(name);
  }
  return names;
}

// A strict measure takes a second look at the value, since the size itself is clamped.
Extent Builder::measure(const Expr& value, Interval range, bool strict) {
  const Expr whole = cast(Scalar::i64, value);
  if (strict) {
    const Extent inside = measure(less_equal(range.min, whole) & less_equal(whole, range.max), {0, 1}, false);
    require(equal(inside, 1),
            fmt::format("a size from the data must be in {}..{}, as --dim says", range.min, range.max));
  }
  if (range.size() == 1) return range.min;
  Expr clamped = cast(Scalar::i32, clamp(whole, range.min, range.max));
  for (const auto& [formula, size] : sizes_.measured) {
    if (formula == clamped) return size;
  }
  const Expr size = fresh_size(kMeasuredPrefix, layer_, range);
  const Tensor operand = unfolded_map({}, [&](const Index&) { return clamped; });
  const TensorId result = declare(Scalar::i32, {}).id;
  graph_.parts.push_back(part_for({Measure{size}, {operand.id}, {result}}, {layer_}));
  graph_.measures[size.name()] = result;
  return sizes_.measured.emplace_back(clamped, Extent(size)).second;
}

}  // namespace weir

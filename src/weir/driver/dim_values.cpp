#include "weir/driver/dim_values.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "weir/emit/extents.h"
#include "weir/ir/simplify.h"
#include "weir/support/error.h"

namespace weir {
namespace {

void check_dim_name(const std::string& name, const std::vector<Dim>& dims) {
  std::vector<std::string> names;
  for (const Dim& dim : dims) {
    if (dim.name == name) return;
    names.push_back(dim.name);
  }
  if (names.empty()) fail("--at names \"{0}\", but no dimension is left to run time, as --dim {0}=1..512 would", name);
  fail(R"(--at names "{}", but the dimensions that are left to run time are "{}")", name, fmt::join(names, "\", \""));
}

// Past this many tries, the dimensions stay at their bounds, and the error names a requirement that those break.
constexpr int64_t kMostTriedValues = 1 << 20;

// Gives one dimension after another its first value with which the requirements may still hold.
class ValueSearch {
 public:
  ValueSearch(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements, bool highest)
      : dims_(dims), requirements_(requirements), highest_(highest) {}

  // The ranges are by the names of the dimensions' variables. If this succeeds, each is down to one value.
  bool settle(Ranges& ranges, size_t dim = 0) {
    const auto fails = [&](const Requirement& it) { return bounds(it.condition, ranges).max == 0; };
    if (++tries_ > kMostTriedValues || std::ranges::any_of(requirements_, fails)) return false;
    if (dim == dims_.size()) return true;
    Interval& range = ranges.at(dims_[dim].size.name());
    const Interval whole = range;
    if (whole.size() == 1) return settle(ranges, dim + 1);
    const Interval lower{whole.min, whole.min + whole.size() / 2 - 1};
    const Interval upper{lower.max + 1, whole.max};
    for (const Interval half : {highest_ ? upper : lower, highest_ ? lower : upper}) {
      range = half;
      if (settle(ranges, dim)) return true;
    }
    range = whole;
    return false;
  }

 private:
  const std::vector<Dim>& dims_;
  const std::vector<Requirement>& requirements_;
  bool highest_;
  int64_t tries_ = 0;
};

}  // namespace

DimValues::DimValues(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                     const std::map<std::string, int64_t>& chosen, Unchosen others) {
  for (const auto& [name, value] : chosen) check_dim_name(name, dims);
  Ranges ranges;
  for (const auto& [name, size] : dims)
    ranges[size.name()] = chosen.contains(name) ? Interval{chosen.at(name), chosen.at(name)} : bounds(size, {});
  if (others != Unchosen::bounds) ValueSearch(dims, requirements, others == Unchosen::highest).settle(ranges);
  for (const Dim& dim : dims) {
    const Interval range = bounds(dim.size, {});
    const int64_t value = others == Unchosen::lowest ? ranges[dim.size.name()].min : ranges[dim.size.name()].max;
    if (!range.contains({value, value}))
      fail("the dimension \"{}\" is {}, which is outside its bounds, {}..{}", dim.name, value, range.min, range.max);
    values_.push_back(value);
    bindings_[dim.size.name()] = value;
    text_ += fmt::format("{}{} = {}", text_.empty() ? "" : ", ", dim.name, value);
  }
  for (const Requirement& requirement : requirements) {
    if (breaks(requirement)) fail("the model has no answer at {}: {}", text_, requirement.reason);
  }
}

bool DimValues::breaks(const Requirement& requirement) const {
  return !depends_on_data(requirement.condition) && value_of(requirement.condition) == 0;
}

Shape DimValues::shape_of(const Extents& extents) const {
  Shape shape;
  for (const Extent& extent : extents) shape.push_back(extent.is_fixed() ? extent.bound() : value_of(room_for(extent)));
  return shape;
}

Expr DimValues::applied_to(const Expr& e) const { return simplify(substitute(e, bindings_)); }

int64_t DimValues::value_of(const Expr& of_dims) const {
  const std::optional<int64_t> value = as_integer(applied_to(of_dims));
  ensure(value.has_value(), "each dimension has a value");
  return *value;
}

}  // namespace weir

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

}  // namespace

DimValues::DimValues(const std::vector<Dim>& dims, const std::vector<Requirement>& requirements,
                     const std::map<std::string, int64_t>& chosen) {
  for (const auto& [name, value] : chosen) check_dim_name(name, dims);
  for (const Dim& dim : dims) {
    const Interval range = bounds(dim.size, {});
    const int64_t value = chosen.contains(dim.name) ? chosen.at(dim.name) : range.max;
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

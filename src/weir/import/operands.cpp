#include "weir/import/operands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/support/error.h"

namespace weir {

bool Operands::has_input(size_t k) {
  asked_ = std::max(asked_, k + 1);
  return k < inputs_.size() && inputs_[k].has_value();
}

const Tensor& Operands::input(size_t k) {
  if (!has_input(k)) fail("input {} is missing", k);
  return *inputs_[k];
}

std::optional<Tensor> Operands::optional_input(size_t k) { return has_input(k) ? inputs_[k] : std::nullopt; }

Tensors Operands::all_inputs() {
  Tensors all{input(0)};
  while (all.size() < inputs_.size()) all.push_back(input(all.size()));
  return all;
}

const Array& Operands::constant_input(size_t k) {
  const Tensor& tensor = input(k);
  if (!tensor.data && builder.follows_from_sizes(tensor)) {
    fail("input {} must be known at compile time, but it follows from dimensions that are known only at run time", k);
  }
  if (!tensor.data) {
    fail("input {} must be known at compile time, but it depends on the data; --const makes a model's input a constant",
         k);
  }
  return *tensor.data;
}

int64_t Operands::integer_input(size_t k) {
  const std::vector<int64_t> values = integers_input(k);
  if (values.size() != 1) fail("input {} must have one value, not {}", k, values.size());
  return values[0];
}

Extents Operands::extents_input(size_t k, std::optional<Interval> range) {
  const Tensor& tensor = input(k);
  if (!tensor.data && !is_integer(tensor.type)) fail("input {} must be integers, not {}", k, numpy_name(tensor.type));
  return extents_from(tensor, k, range);
}

Extents Operands::extents_from(const Tensor& values, size_t k, std::optional<Interval> range) {
  if (range || !values.extents.is_fixed() || builder.follows_from_sizes(values))
    return builder.as_extents(values, range);
  try {
    builder.bounds_of_layer();
  } catch (const Error& error) {
    fail("input {} must be known at compile time, as --const can make it, or have bounds: {}", k, error.what());
  }
  return builder.as_extents(values);
}

Extent Operands::extent_input(size_t k, std::optional<Interval> range) {
  const Extents values = extents_input(k, range);
  if (values.size() != 1) fail("input {} must have one value, not {}", k, values.size());
  return values[0];
}

void Operands::refuse_unread_inputs() const {
  for (size_t k = asked_; k < inputs_.size(); ++k) {
    if (inputs_[k]) fail("input {} is not supported", k);
  }
}

std::string node_place(std::string_view name, std::string_view op) { return fmt::format("node \"{}\" ({})", name, op); }

void refuse_unsupported(const std::vector<std::string>& places) {
  if (places.size() == 1) fail("{}: this operator is not supported", places[0]);
  if (!places.empty())
    fail("{} nodes have operators that are not supported:\n  {}", places.size(), fmt::join(places, "\n  "));
}

}  // namespace weir

// What the nodes of every format have in common.
#pragma once

#include <string_view>

#include "weir/graph/builder.h"

namespace weir {

// A node's inputs, some of which may be left out. Asking for one that is missing, or wrong for its use, throws Error.
class Operands {
 public:
  Operands(Builder& builder, std::vector<std::optional<Tensor>> inputs)
      : builder(builder), inputs_(std::move(inputs)) {}

  bool has_input(size_t k);
  const Tensor& input(size_t k);
  std::optional<Tensor> optional_input(size_t k);
  Tensors all_inputs();

  // Of an input that shapes or formulas depend on, which must therefore be a constant.
  const Array& constant_input(size_t k);
  std::vector<int64_t> integers_input(size_t k) { return constant_input(k).integers(); }
  int64_t integer_input(size_t k);

  // Of an input that gives sizes, which may follow from dimensions or from data. See Builder::as_extents.
  Extents extents_input(size_t k, std::optional<Interval> range = std::nullopt);
  Extent extent_input(size_t k, std::optional<Interval> range = std::nullopt);
  // Likewise for integers that were worked out from input k.
  Extents extents_from(const Tensor& values, size_t k, std::optional<Interval> range = std::nullopt);

  // Throws Error for an input beyond the last that was asked about, since ignoring it might change the answer.
  void refuse_unread_inputs() const;

  Builder& builder;

 private:
  std::vector<std::optional<Tensor>> inputs_;
  size_t asked_ = 0;
};

// For messages: node "head/nz" (NonZero)
std::string node_place(std::string_view name, std::string_view op);

// Throws one Error that lists these places, if there are any.
void refuse_unsupported(const std::vector<std::string>& places);

}  // namespace weir

// One operator of a TFLite model, as the functions in the operator tables see it.
#pragma once

#include <tflite_generated.h>

#include "weir/import/operands.h"
#include "weir/ops/fixed_point.h"

namespace weir::tflite {

class Node : public Operands {
 public:
  // `outputs` have the types and quantizations that the file declares, and there is at least one.
  Node(Operands operands, const schema::OptionsUnion& options, Tensors outputs)
      : Operands(std::move(operands)), options_(options), outputs_(std::move(outputs)) {}

  // With default values if the file has none of this kind.
  template <typename Options>
  Options options() const {
    const bool stored = options_.type == schema::OptionsTraits<typename Options::TableType>::enum_value;
    return stored && options_.value != nullptr ? *static_cast<const Options*>(options_.value) : Options{};
  }

  size_t output_count() const { return outputs_.size(); }
  Scalar output_type() const { return outputs_[0].type; }
  ops::Affine output_affine() const { return ops::affine_of(outputs_[0]); }

  // Whether the first input stands for real numbers by a scale and a zero point.
  bool is_quantized();

  // An input of an operator that has no quantized form here.
  const Tensor& plain_input(size_t k);

 private:
  const schema::OptionsUnion& options_;
  Tensors outputs_;
};

ops::Limits limits_of(schema::Activation activation);

// A row of an operator table. `name` is the builtin's.
struct Operator {
  std::string_view name;
  Tensors (*build)(Node& node);
};

std::span<const Operator> elementwise_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> movement_operators();

}  // namespace weir::tflite

// Gives a model's inputs their final shapes or values, from what the model declares and what the user chose.
#pragma once

#include "weir/graph/builder.h"
#include "weir/import/import.h"

namespace weir {

struct Dimension {
  std::optional<int64_t> extent;  // unless it is dynamic
  std::string symbol;             // Dynamic dimensions with one symbol are equal, unless the user says otherwise.
  std::optional<int64_t> least;   // The options set it to leave the dimension to run time. `extent` is then its bound.
};

struct DeclaredInput {
  std::string name;
  Scalar type = Scalar::f32;
  std::optional<std::vector<Dimension>> dimensions;  // unless even the rank is open
  std::optional<Quantization> quantization;
};

// Some exporters call every dynamic dimension "?", and do not mean that they are equal.
inline bool is_placeholder(const std::string& symbol) { return symbol.empty() || symbol == "?"; }

// A tensor for each input: a constant if the options give it a value, and otherwise an input of the graph. The builder
// also gets the ranges of --dim that name no dimension, as bounds for sizes from data.
std::vector<Tensor> bind_inputs(Builder& b, const std::vector<DeclaredInput>& declared, const ImportOptions& options);

// Once all nodes are built: throws Error for a --dim that neither an input nor a node had a use for.
void refuse_unused_dims(const Builder& b, const std::vector<DeclaredInput>& declared);

}  // namespace weir

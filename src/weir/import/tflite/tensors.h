// From the file's description of a tensor to Weir's. Each function throws Error for what Weir cannot represent.
#pragma once

#include <tflite_generated.h>

#include "weir/import/inputs.h"
#include "weir/support/error.h"

namespace weir::tflite {

// For an index that comes from the file.
template <typename T>
const T& entry(const std::vector<std::unique_ptr<T>>& table, int64_t index, std::string_view kind) {
  if (index < 0 || index >= std::ssize(table)) fail("the file is damaged: there is no {} {}", kind, index);
  return *table[static_cast<size_t>(index)];
}

Scalar scalar_of(schema::TensorType type);
std::optional<Quantization> quantization_of(const schema::TensorT& tensor);
DeclaredInput declared_input(const schema::TensorT& tensor);

// The type, shape and quantization. A variable's handle is held as its number, and a complex value as two floats.
// A tensor list has the type of its items, which the file does not tell.
Tensor declared_tensor(const schema::TensorT& tensor);

// Quantized zeros are the zero point.
Array zeros_for(const Tensor& declared);

// The value of a constant. int4 becomes int8, and a sparse constant a dense one.
Array constant_data(const schema::TensorT& tensor, const schema::ModelT& model, const Array& file);

}  // namespace weir::tflite

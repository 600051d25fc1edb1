// The data of an ONNX model's tensors, wherever and however the file keeps it.
#pragma once

#include "weir/import/onnx/external_data.h"
#include "weir/ops/block_quantization.h"

namespace weir::onnx {

namespace schema {
class Tensor;
class SparseTensor;
}  // namespace schema

// From ONNX's number for a type. Throws Error for a type that Weir does not have.
Scalar scalar_of(int64_t data_type);

Array array_of(const schema::Tensor& tensor, ModelFiles& files);
Array array_of(const schema::SparseTensor& tensor, ModelFiles& files);

// Weir has no types of 2 or 4 bits, so such a tensor is the bytes that hold it.
struct PackedArray {
  Array bytes;
  ops::BitFields fields;
};

// Nothing for a tensor of another type.
std::optional<PackedArray> packed_array_of(const schema::Tensor& tensor, ModelFiles& files);

}  // namespace weir::onnx

// The data of an ONNX model's tensors, wherever and however the file keeps it.
#pragma once

#include <filesystem>

#include "weir/ops/block_quantization.h"

namespace weir::onnx {

namespace schema {
class Tensor;
class SparseTensor;
}  // namespace schema

// From ONNX's number for a type. Throws Error for a type that Weir does not have.
Scalar scalar_of(int64_t data_type);

// `model` is the path of the model's file, for data in other files.
Array array_of(const schema::Tensor& tensor, const std::filesystem::path& model);
Array array_of(const schema::SparseTensor& tensor, const std::filesystem::path& model);

// Weir has no types of 2 or 4 bits, so such a tensor is the bytes that hold it.
struct PackedArray {
  Array bytes;
  ops::BitFields fields;
};

// Nothing for a tensor of another type.
std::optional<PackedArray> packed_array_of(const schema::Tensor& tensor, const std::filesystem::path& model);

}  // namespace weir::onnx

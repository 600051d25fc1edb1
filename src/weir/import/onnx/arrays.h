// The data of an ONNX model's tensors, wherever and however the file keeps it.
#pragma once

#include <filesystem>

#include "weir/support/array.h"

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

// Weir has no type of four bits. A dequantizer gives the same for int8 or uint8 of the same values, which this returns.
bool has_four_bits(const schema::Tensor& tensor);
Array widened_array_of(const schema::Tensor& tensor, const std::filesystem::path& model);

}  // namespace weir::onnx

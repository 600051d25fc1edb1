#include "weir/import/onnx/arrays.h"

#include <onnx.pb.h>

#include <algorithm>

#include "weir/support/error.h"
#include "weir/support/limits.h"

namespace weir::onnx {
namespace {

// A list of numbers may be wider than the type, whose bits are then the low ones of each.
template <typename Numbers>
std::vector<std::byte> low_bytes(const Numbers& numbers, Scalar type) {
  std::vector<std::byte> bytes;
  for (const auto& number : numbers) {
    const auto* first = reinterpret_cast<const std::byte*>(&number);
    bytes.insert(bytes.end(), first, first + size_of(type));
  }
  return bytes;
}

std::vector<std::byte> inline_bytes(const schema::Tensor& tensor, Scalar type) {
  if (tensor.has_raw_data()) {
    const std::span<const std::byte> raw = std::as_bytes(std::span(tensor.raw_data()));
    return {raw.begin(), raw.end()};
  }
  switch (tensor.data_type()) {
    case schema::FLOAT: return low_bytes(tensor.float_data(), type);
    case schema::DOUBLE: return low_bytes(tensor.double_data(), type);
    case schema::INT64: return low_bytes(tensor.int64_data(), type);
    case schema::UINT32:
    case schema::UINT64: return low_bytes(tensor.uint64_data(), type);
    default: return low_bytes(tensor.int32_data(), type);
  }
}

// As a vector of u8. There should be `needed` of them.
Array stored_bytes(const schema::Tensor& tensor, Scalar type, Bytes needed, ModelFiles& files) {
  if (tensor.is_external()) return external_bytes(tensor, needed, files);
  if (!tensor.has_data_offset()) {
    std::vector<std::byte> bytes = inline_bytes(tensor, type);
    const int64_t count = std::ssize(bytes);
    return {Scalar::u8, {count}, std::move(bytes)};
  }
  const std::span<const std::byte> file = files.own.bytes();
  if (tensor.data_offset() > file.size() || tensor.data_length() > file.size() - tensor.data_offset())
    fail("the file is cut off before the end of its data");
  const std::span<const std::byte> bytes = file.subspan(tensor.data_offset(), tensor.data_length());
  return {Scalar::u8, {std::ssize(bytes)}, bytes, files.own.owner()};
}

// Indices are either positions in the flattened tensor or rows of coordinates.
int64_t sparse_position(const Array& indices, int64_t k, const Shape& shape) {
  const Shape extents = indices.shape().size() == 1 ? Shape{element_count(shape)} : shape;
  int64_t position = 0;
  for (int64_t axis = 0; axis < std::ssize(extents); ++axis) {
    const int64_t index = indices.at(k * std::ssize(extents) + axis).integer;
    if (index < 0 || index >= extents[axis]) fail("the index {} is outside an axis of {}", index, extents[axis]);
    position = position * extents[axis] + index;
  }
  return position;
}

}  // namespace

Scalar scalar_of(int64_t data_type) {
  switch (data_type) {
    case schema::BOOL: return Scalar::boolean;
    case schema::INT8: return Scalar::i8;
    case schema::UINT8: return Scalar::u8;
    case schema::INT16: return Scalar::i16;
    case schema::UINT16: return Scalar::u16;
    case schema::INT32: return Scalar::i32;
    case schema::UINT32: return Scalar::u32;
    case schema::INT64: return Scalar::i64;
    case schema::UINT64: return Scalar::u64;
    case schema::FLOAT16: return Scalar::f16;
    case schema::BFLOAT16: return Scalar::bf16;
    case schema::FLOAT: return Scalar::f32;
    case schema::DOUBLE: return Scalar::f64;
    default: break;
  }
  const bool named = data_type >= schema::DataType_MIN && data_type <= schema::DataType_MAX;
  fail("the type {} is not supported",
       named ? schema::DataType_Name(static_cast<int>(data_type)) : std::to_string(data_type));
}

Array array_of(const schema::Tensor& tensor, ModelFiles& files) {
  const Scalar type = scalar_of(tensor.data_type());
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  require_tensor_size(shape, size_of(type));
  const Array stored = stored_bytes(tensor, type, element_count(shape) * size_of(type), files);
  return {type, shape, stored.bytes(), stored.owner()};
}

Array array_of(const schema::SparseTensor& tensor, ModelFiles& files) {
  const Array values = array_of(tensor.values(), files);
  const Array indices = array_of(tensor.indices(), files);
  const Shape shape(tensor.dims().begin(), tensor.dims().end());
  if (indices.type() != Scalar::i64 ||
      (indices.shape() != Shape{values.size()} && indices.shape() != Shape{values.size(), std::ssize(shape)})) {
    fail("a sparse tensor needs an int64 index for each of its {} values", values.size());
  }
  const Bytes size = size_of(values.type());
  require_implied_size(shape, size);
  std::vector<std::byte> bytes(static_cast<size_t>(element_count(shape) * size));
  for (int64_t k = 0; k < values.size(); ++k) {
    std::copy_n(values.bytes().begin() + k * size, size, bytes.begin() + sparse_position(indices, k, shape) * size);
  }
  return {values.type(), shape, std::move(bytes)};
}

std::optional<PackedArray> packed_array_of(const schema::Tensor& tensor, ModelFiles& files) {
  const int type = tensor.data_type();
  const bool is_signed = type == schema::INT4 || type == schema::INT2;
  if (!is_signed && type != schema::UINT4 && type != schema::UINT2) return std::nullopt;
  const ops::BitFields fields{
      {tensor.dims().begin(), tensor.dims().end()}, type == schema::INT4 || type == schema::UINT4 ? 4 : 2, is_signed};
  require_tensor_size(fields.counts, 1);
  const Bytes size = ceil_div(element_count(fields.counts) * fields.bits, 8);
  const Array stored = stored_bytes(tensor, Scalar::u8, size, files);
  return PackedArray{{Scalar::u8, {size}, stored.bytes(), stored.owner()}, fields};
}

}  // namespace weir::onnx

#include "weir/import/tflite/tensors.h"

#include <algorithm>
#include <cmath>

#include "weir/import/tflite/sparse.h"
#include "weir/support/limits.h"

namespace weir::tflite {
namespace {

Scalar held_as(schema::TensorType type) {
  switch (type) {
    case schema::TensorType::INT4: return Scalar::i8;
    case schema::TensorType::RESOURCE: return Scalar::i32;
    case schema::TensorType::VARIANT:
    case schema::TensorType::COMPLEX64: return Scalar::f32;
    default: return scalar_of(type);
  }
}

// Two to a byte, the first in its lower half.
Array from_nibbles(const Shape& shape, std::span<const std::byte> bytes) {
  const int64_t count = element_count(shape);
  if (std::ssize(bytes) != ceil_div(count, 2)) fail("{} bytes do not hold {} int4 values", bytes.size(), count);
  std::vector<int64_t> values(count);
  for (int64_t k = 0; k < count; ++k) values[k] = ((std::to_integer<int>(bytes[k / 2]) >> (k % 2 * 4) & 15) ^ 8) - 8;
  return Array::of_integers(Scalar::i8, shape, values);
}

std::span<const std::byte> bytes_in(const schema::BufferT& buffer, std::span<const std::byte> file) {
  if (buffer.offset > file.size() || buffer.size > file.size() - buffer.offset) {
    fail("the file is cut off before the end of its data");
  }
  return file.subspan(buffer.offset, buffer.size);
}

}  // namespace

Scalar scalar_of(schema::TensorType type) {
  switch (type) {
    case schema::TensorType::BOOL: return Scalar::boolean;
    case schema::TensorType::INT8: return Scalar::i8;
    case schema::TensorType::UINT8: return Scalar::u8;
    case schema::TensorType::INT16: return Scalar::i16;
    case schema::TensorType::INT32: return Scalar::i32;
    case schema::TensorType::INT64: return Scalar::i64;
    case schema::TensorType::UINT16: return Scalar::u16;
    case schema::TensorType::UINT32: return Scalar::u32;
    case schema::TensorType::UINT64: return Scalar::u64;
    case schema::TensorType::FLOAT16: return Scalar::f16;
    case schema::TensorType::BFLOAT16: return Scalar::bf16;
    case schema::TensorType::FLOAT32: return Scalar::f32;
    case schema::TensorType::FLOAT64: return Scalar::f64;
    default: break;
  }
  const std::string name = schema::EnumNameTensorType(type);
  fail("the type {} is not supported", name.empty() ? std::to_string(static_cast<int>(type)) : name);
}

std::optional<Quantization> quantization_of(const schema::TensorT& tensor) {
  if (!tensor.quantization) return std::nullopt;
  const schema::QuantizationT& stored = *tensor.quantization;
  if (stored.custom_kind != 0) fail("custom and blockwise quantization are not supported");
  // Converters leave scales on some floats, and a scale of 0 on some plain integers.
  if (stored.scales.empty() || stored.scales == std::vector<float>{0}) return std::nullopt;
  if (is_float(held_as(tensor.type))) return std::nullopt;
  for (const float scale : stored.scales) {
    if (!std::isfinite(scale) || scale < 0) fail("a scale cannot be {}", scale);
  }
  const std::vector<int64_t>& zero_points = stored.zero_points;
  if (std::adjacent_find(zero_points.begin(), zero_points.end(), std::not_equal_to()) != zero_points.end()) {
    fail("a zero point for each channel is not supported");
  }
  // Some biases name the axis of their weights, which they do not have.
  const bool has_choice = stored.scales.size() > 1 && tensor.shape.size() > 1;
  return Quantization{stored.scales, zero_points.empty() ? 0 : zero_points[0],
                      has_choice ? static_cast<size_t>(stored.axis) : 0};
}

DeclaredInput declared_input(const schema::TensorT& tensor) {
  const bool has_signature = tensor.shape_signature.size() == tensor.shape.size();
  std::vector<Dimension> dimensions(tensor.shape.size());
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    if (!has_signature || tensor.shape_signature[axis] >= 0) dimensions[axis].extent = tensor.shape[axis];
  }
  return {tensor.name, scalar_of(tensor.type), dimensions, quantization_of(tensor)};
}

Array constant_data(const schema::TensorT& tensor, const schema::ModelT& model, const Array& file) {
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  const std::span<const std::byte> bytes = bytes_in(entry(model.buffers, tensor.buffer, "buffer"), file.bytes());
  if (tensor.sparsity) return densified(*tensor.sparsity, scalar_of(tensor.type), shape, bytes);
  if (bytes.empty() && element_count(shape) > 0) fail("it has no data, and no earlier node computes it");
  if (tensor.type == schema::TensorType::INT4) return from_nibbles(shape, bytes);
  return {scalar_of(tensor.type), shape, bytes, file.owner()};
}

Array zeros_for(const Tensor& declared) {
  const Bytes size = size_of(declared.type);
  const Shape shape = declared.extents.fixed();
  require_implied_size(shape, size);
  const Array zero =
      Array::of_integers(declared.type, {}, {declared.quantization ? declared.quantization->zero_point : 0});
  std::vector<std::byte> bytes(element_count(shape) * size);
  for (size_t k = 0; k < bytes.size(); ++k) bytes[k] = zero.bytes()[k % size];
  return {declared.type, shape, std::move(bytes)};
}

Tensor declared_tensor(const schema::TensorT& tensor) {
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  return {.type = held_as(tensor.type), .shape = shape, .quantization = quantization_of(tensor), .extents = shape};
}

}  // namespace weir::tflite

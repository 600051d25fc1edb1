#include "weir/import/tflite/tensors.h"

#include <algorithm>
#include <cmath>

namespace weir::tflite {
namespace {

double from_half(int64_t bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const auto fraction = static_cast<double>(bits & 1023);
  const double sign = (bits & 0x8000) != 0 ? -1 : 1;
  if (exponent == 31) return fraction == 0 ? sign * HUGE_VAL : std::nan("");
  return sign * (exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25));
}

std::span<const std::byte> bytes_in(const schema::BufferT& buffer, std::span<const std::byte> file) {
  if (buffer.offset <= 1) return std::as_bytes(std::span(buffer.data));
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
  if (stored.scales.empty() || stored.scales == std::vector<float>{0} || tensor.type == schema::TensorType::FLOAT16 ||
      is_float(scalar_of(tensor.type))) {
    return std::nullopt;
  }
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

Array constant_data(const schema::TensorT& tensor, const schema::ModelT& model, std::span<const std::byte> file) {
  if (tensor.is_variable) fail("variable tensors are not supported");
  if (tensor.sparsity) fail("sparse tensors are not supported");
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  const std::span<const std::byte> bytes = bytes_in(entry(model.buffers, tensor.buffer, "buffer"), file);
  if (bytes.empty() && element_count(shape) > 0) fail("it has no data, and no earlier node computes it");
  if (tensor.type != schema::TensorType::FLOAT16) return {scalar_of(tensor.type), shape, {bytes.begin(), bytes.end()}};

  std::vector<double> values;
  for (const int64_t bits : Array(Scalar::i16, shape, {bytes.begin(), bytes.end()}).integers()) {
    values.push_back(from_half(bits));
  }
  return Array::of_reals(Scalar::f32, shape, values);
}

}  // namespace weir::tflite

#include "weir/support/array.h"

#include <bit>
#include <cstring>

#include "weir/support/error.h"
#include "weir/support/half.h"

namespace weir {
namespace {

static_assert(std::endian::native == std::endian::little, "model files and generated constants are little-endian");

template <typename T>
T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename Number>
Array from_numbers(Scalar type, Shape shape, const std::vector<Number>& numbers) {
  const auto size = static_cast<size_t>(size_of(type));
  std::vector<std::byte> bytes(numbers.size() * size);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Value value = is_float(type) ? Value{.real = static_cast<double>(numbers[i])}
                                       : Value{.integer = static_cast<int64_t>(numbers[i])};
    store_value(type, value, &bytes[i * size]);
  }
  return {type, std::move(shape), std::move(bytes)};
}

}  // namespace

Value load_value(Scalar type, const std::byte* from) {
  switch (type) {
    case Scalar::boolean: return {read<uint8_t>(from) != 0 ? 1 : 0};
    case Scalar::i8: return {read<int8_t>(from)};
    case Scalar::u8: return {read<uint8_t>(from)};
    case Scalar::i16: return {read<int16_t>(from)};
    case Scalar::u16: return {read<uint16_t>(from)};
    case Scalar::i32: return {read<int32_t>(from)};
    case Scalar::u32: return {read<uint32_t>(from)};
    case Scalar::i64:
    case Scalar::u64: return {read<int64_t>(from)};
    case Scalar::f16:
    case Scalar::bf16: return {.real = half_value(type, read<uint16_t>(from))};
    case Scalar::f32: return {.real = read<float>(from)};
    case Scalar::f64: return {.real = read<double>(from)};
  }
  return {};
}

void store_value(Scalar type, Value value, std::byte* to) {
  if (type == Scalar::f32) {
    const auto narrow = static_cast<float>(value.real);
    std::memcpy(to, &narrow, sizeof narrow);
  } else if (is_half(type)) {
    const uint16_t bits = half_bits(type, value.real);
    std::memcpy(to, &bits, sizeof bits);
  } else {
    std::memcpy(to, &value, static_cast<size_t>(size_of(type)));
  }
}

Array::Array(Scalar type, Shape shape, std::vector<std::byte> bytes)
    : Array(std::make_shared<const std::vector<std::byte>>(std::move(bytes)), type, std::move(shape)) {}

Array::Array(const std::shared_ptr<const std::vector<std::byte>>& bytes, Scalar type, Shape shape)
    : Array(type, std::move(shape), *bytes, bytes) {}

Array::Array(Scalar type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : type_(type), shape_(std::move(shape)), size_(element_count(shape_)), bytes_(bytes), owner_(std::move(owner)) {
  const Bytes needed = checked_multiply(size_, size_of(type));
  if (needed != std::ssize(bytes_)) {
    fail("{} data of shape {} takes {} bytes, but there are {}", numpy_name(type), shape_text(shape_), needed,
         bytes_.size());
  }
}

Array Array::of_integers(Scalar type, Shape shape, const std::vector<int64_t>& values) {
  return from_numbers(type, std::move(shape), values);
}

Array Array::of_reals(Scalar type, Shape shape, const std::vector<double>& values) {
  return from_numbers(type, std::move(shape), values);
}

Value Array::at(int64_t index) const {
  ensure(index >= 0 && index < size_, "an index is inside its array");
  return load_value(type_, bytes_.data() + index * size_of(type_));
}

std::vector<int64_t> Array::integers() const {
  if (is_float(type_)) fail("expected integers, but the values are {}", numpy_name(type_));
  std::vector<int64_t> values(static_cast<size_t>(size_));
  for (int64_t i = 0; i < size_; ++i) values[i] = at(i).integer;
  return values;
}

std::vector<double> Array::reals() const {
  std::vector<double> values(static_cast<size_t>(size_));
  for (int64_t i = 0; i < size_; ++i) values[i] = to_double(type_, at(i));
  return values;
}

Array Array::reshaped(Shape shape) const {
  ensure(element_count(shape) == size_, "a new shape has as many elements as the old");
  Array result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Array Array::as_vector_of(Scalar type) const { return {type, {std::ssize(bytes_) / size_of(type)}, bytes_, owner_}; }

bool Array::operator==(const Array& other) const {
  if (type_ != other.type_ || shape_ != other.shape_) return false;
  return bytes_.empty() || bytes_.data() == other.bytes_.data() ||
         std::memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0;
}

}  // namespace weir

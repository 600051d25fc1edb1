// A dense, row-major, immutable array. Copies share their bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "weir/support/scalar.h"

namespace weir {

// One element, at any alignment. Storing keeps an integer's low bits.
Value load_value(Scalar type, const std::byte* from);
void store_value(Scalar type, Value value, std::byte* to);

class Array {
 public:
  // Throws Error unless there are exactly as many bytes as the shape needs.
  Array(Scalar type, Shape shape, std::vector<std::byte> bytes);
  // Of bytes that `owner` keeps, such as a piece of a mapped file. They may have any alignment.
  Array(Scalar type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  // From numbers, each converted to `type`.
  static Array of_integers(Scalar type, Shape shape, const std::vector<int64_t>& values);
  static Array of_reals(Scalar type, Shape shape, const std::vector<double>& values);

  Scalar type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  Value at(int64_t index) const;
  std::vector<int64_t> integers() const;  // of an integer array
  std::vector<double> reals() const;      // of any array

  Array reshaped(Shape shape) const;
  // The same bytes as elements of another type, of which there must be a whole number.
  Array as_vector_of(Scalar type) const;

  bool operator==(const Array& other) const;

 private:
  Array(const std::shared_ptr<const std::vector<std::byte>>& bytes, Scalar type, Shape shape);

  Scalar type_;
  Shape shape_;
  int64_t size_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace weir

#include "weir/support/sizes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "weir/support/error.h"

namespace weir {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("a size overflows 64 bits ({} + {})", a, b);
  return sum;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("a size overflows 64 bits ({} * {})", a, b);
  return product;
}

int64_t round_up(int64_t size, int64_t multiple) { return checked_multiply(ceil_div(size, multiple), multiple); }

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("the shape {} has a negative extent", shape_text(shape));
    count = checked_multiply(count, extent);
  }
  return count;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = checked_multiply(strides[axis - 1], shape[axis - 1]);
  }
  return strides;
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

std::string size_text(Bytes size) {
  const double kibibytes = static_cast<double>(size) / 1024;
  if (kibibytes < 1) return fmt::format("{} B", size);
  return kibibytes < 1024 ? fmt::format("{:.1f} KiB", kibibytes) : fmt::format("{:.1f} MiB", kibibytes / 1024);
}

}  // namespace weir

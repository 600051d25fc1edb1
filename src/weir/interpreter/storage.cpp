#include <algorithm>

#include "weir/interpreter/interpreter.h"
#include "weir/support/error.h"

namespace weir {

Storage::Storage(Bytes size) : bytes_(size), written_(size, 0) {}

Storage::Storage(const Array& contents)
    : bytes_(contents.bytes().begin(), contents.bytes().end()), written_(bytes_.size(), 1) {}

void Storage::write(Bytes offset, const Array& contents) {
  check_inside(offset, std::ssize(contents.bytes()));
  std::ranges::copy(contents.bytes(), bytes_.begin() + offset);
  std::fill_n(written_.begin() + offset, contents.bytes().size(), 1);
}

void Storage::write(Bytes offset, Scalar type, Value value) {
  const Bytes count = size_of(type);
  check_inside(offset, count);
  store_value(type, value, &bytes_[offset]);
  std::fill_n(written_.begin() + offset, count, 1);
}

Array Storage::read(Bytes offset, Scalar type, const Shape& shape) const {
  const Bytes count = checked_multiply(element_count(shape), size_of(type));
  check_written(offset, count);
  return {type, shape, {bytes_.begin() + offset, bytes_.begin() + offset + count}};
}

Value Storage::read(Bytes offset, Scalar type) const {
  check_written(offset, size_of(type));
  return load_value(type, &bytes_[offset]);
}

void Storage::check_inside(Bytes offset, Bytes count) const {
  if (offset < 0 || offset > size() - count) {
    fail("{} bytes at offset {} lie outside a storage of {} bytes", count, offset, size());
  }
}

void Storage::check_written(Bytes offset, Bytes count) const {
  check_inside(offset, count);
  for (Bytes at = offset; at < offset + count; ++at) {
    if (written_[at] == 0) fail("byte {} is read, but nothing wrote it", at);
  }
}

}  // namespace weir

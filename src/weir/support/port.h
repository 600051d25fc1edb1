// A model's inputs and outputs, as its user sees them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weir/support/scalar.h"

namespace weir {

// real = scale * (stored - zero_point). One scale for the tensor, or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  int64_t zero_point = 0;
  size_t axis = 0;

  bool operator==(const Quantization&) const = default;
};

struct Port {
  std::string name;
  Scalar type = Scalar::f32;
  Shape shape;
  std::optional<Quantization> quantization;
};

inline Bytes bytes_of(const Port& port) { return checked_multiply(element_count(port.shape), size_of(port.type)); }

// Who holds the inputs and outputs: the caller's own arrays, or the workspace. A streamed input is pulled from the
// caller piece by piece, and its outputs are the caller's.
enum class Io { separate, shared, stream };

inline std::string name_of(Io io) { return io == Io::separate ? "separate" : io == Io::shared ? "shared" : "stream"; }

}  // namespace weir

#include "weir/support/half.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace weir {
namespace {

constexpr FloatFormat kDouble{11, 52};
constexpr uint16_t kHalfSign = 0x8000;

uint64_t fraction_of(uint64_t bits, FloatFormat format) { return bits & ((uint64_t{1} << format.fraction_bits) - 1); }

uint64_t magnitude_bits(FloatFormat format, double magnitude) {
  if (std::isnan(magnitude)) {
    const uint64_t payload =
        fraction_of(std::bit_cast<uint64_t>(magnitude), kDouble) >> (kDouble.fraction_bits - format.fraction_bits);
    return format.infinity() | (payload != 0 ? payload : uint64_t{1} << (format.fraction_bits - 1));
  }
  if (std::isinf(magnitude)) return format.infinity();
  // Subnormals have the steps of the least exponent. Rounding up may carry into the exponent, as far as infinity.
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias());
  const auto steps = static_cast<uint64_t>(std::nearbyint(std::ldexp(magnitude, format.fraction_bits - exponent)));
  const auto below = static_cast<uint64_t>(exponent + format.bias() - 1) << format.fraction_bits;
  return std::min(below + steps, format.infinity());
}

bool is_normal(FloatFormat format, uint64_t bits) {
  return bits >> format.fraction_bits != 0 && bits < format.infinity();
}

// What a double's bits have more, for the same exponent.
uint64_t rebias(FloatFormat format) {
  return static_cast<uint64_t>(kDouble.bias() - format.bias()) << kDouble.fraction_bits;
}

double magnitude_value(FloatFormat format, uint64_t bits) {
  if (is_normal(format, bits))
    return std::bit_cast<double>((bits << (kDouble.fraction_bits - format.fraction_bits)) + rebias(format));
  const uint64_t fraction = fraction_of(bits, format);
  if (bits >= format.infinity()) {
    return std::bit_cast<double>(kDouble.infinity() | fraction << (kDouble.fraction_bits - format.fraction_bits));
  }
  return std::ldexp(static_cast<double>(fraction), 1 - format.bias() - format.fraction_bits);
}

}  // namespace

FloatFormat format_of(Scalar type) {
  switch (type) {
    case Scalar::f16: return {5, 10};
    case Scalar::bf16: return {8, 7};
    case Scalar::f32: return {8, 23};
    default: return kDouble;
  }
}

// Packing weights converts each of them, and nearly all are normal numbers, whose bits need only move.
uint16_t half_bits(Scalar type, double value) {
  const FloatFormat format = format_of(type);
  const int dropped = kDouble.fraction_bits - format.fraction_bits;
  const uint64_t rebiased = std::bit_cast<uint64_t>(std::abs(value)) - rebias(format);
  const uint64_t rounded = (rebiased + (uint64_t{1} << (dropped - 1)) - 1 + (rebiased >> dropped & 1)) >> dropped;
  const uint64_t magnitude = is_normal(format, rebiased >> dropped) ? rounded : magnitude_bits(format, std::abs(value));
  return static_cast<uint16_t>((std::signbit(value) ? kHalfSign : 0) | magnitude);
}

double half_value(Scalar type, uint16_t bits) {
  return std::copysign(magnitude_value(format_of(type), bits % kHalfSign), bits >= kHalfSign ? -1.0 : 1.0);
}

}  // namespace weir

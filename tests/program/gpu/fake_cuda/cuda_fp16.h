// The conversions of 16-bit floats that Weir's CUDA uses, for a CPU.
#pragma once

#include <cstdint>
#include <cstring>

inline _Float16 __ushort_as_half(uint16_t bits) {
  _Float16 value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline uint16_t __half_as_ushort(_Float16 value) {
  uint16_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline float __half2float(_Float16 value) { return value; }
inline _Float16 __float2half_rn(float value) { return static_cast<_Float16>(value); }

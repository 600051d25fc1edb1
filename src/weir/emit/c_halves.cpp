#include "weir/emit/c_halves.h"

#include <fmt/format.h>

#include "weir/support/half.h"

namespace weir {
namespace {

constexpr std::string_view kFromBf16 = R"(const uint32_t bits = (uint32_t)a << 16;
float result;
memcpy(&result, &bits, sizeof result);
return result;)";

// Nearly every value is a normal number, which takes the first way. The sign is copied into the bits above it.
constexpr std::string_view kFromF16 = R"(uint32_t bits = (uint32_t)(int32_t)(int16_t)a << 13 & 0x8fffe000u;
float result;
if (((a + 0x400u) & 0x7800u) != 0) {
  bits += 0x38000000u;
} else if (a & 0x4000u) {
  bits |= 0x7f800000u;
} else {
  result = (float)(a & 0x3ff) * (1.0f / 16777216.0f);
  return a & 0x8000u ? -result : result;
}
memcpy(&result, &bits, sizeof result);
return result;)";

// Rounding up may carry into the exponent, as far as infinity. Added to 0.5, a subnormal result is rounded to its
// steps.
constexpr std::string_view kF32ToF16 = R"(uint32_t bits;
memcpy(&bits, &a, sizeof bits);
const uint32_t sign = bits >> 16 & 0x8000u, magnitude = bits & 0x7fffffffu;
if (magnitude - 0x38800000u < 0x0f000000u) return (uint16_t)(sign | (magnitude - 0x37fff001u + (bits >> 13 & 1)) >> 13);
if (magnitude >= 0x38800000u) return (uint16_t)(sign | (magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u));
const float steps = fabsf(a) + 0.5f;
memcpy(&bits, &steps, sizeof bits);
return (uint16_t)(sign | (bits & 0x7ffu));)";

constexpr std::string_view kF32ToBf16 = R"(uint32_t bits;
memcpy(&bits, &a, sizeof bits);
return (uint16_t)(((bits & 0x7fffffffu) > 0x7f800000u ? bits | 0x400000u : bits + 0x7fffu + (bits >> 16 & 1)) >> 16);)";

// A 32-bit Arm FPU that has fused multiply-adds converts float16 too. Only the C compiler's flags say if there is one.
std::string on_arm_fpu(std::string_view statements, std::string_view otherwise) {
  return fmt::format(
      "#if defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP) && "
      "defined(__ARM_FEATURE_FMA)\n{}\n#else\n{}\n#endif",
      statements, otherwise);
}

constexpr std::string_view kArmFromF16 = R"(float result;
__asm__("vcvtb.f32.f16 %0, %1" : "=t"(result) : "t"((uint32_t)a));
return result;)";

constexpr std::string_view kArmToF16 = R"(uint32_t result;
__asm__("vcvtb.f16.f32 %0, %1" : "=t"(result) : "t"(a));
return (uint16_t)result;)";

// A subnormal result drops more bits. Rounding up may carry into the exponent, as far as infinity.
constexpr std::string_view kFromF64 = R"(uint64_t bits;
memcpy(&bits, &a, sizeof bits);
const uint64_t one = 1, sign = bits >> 48 & 0x8000u, magnitude = bits << 1 >> 1;
if (magnitude > (uint64_t){wide_infinity:#x}u) return (uint16_t)(sign | {nan:#x}u);
const int stored = (int)(magnitude >> {wide_fraction}), exponent = (stored > 0 ? stored : 1) - {rebias};
const int dropped = {dropped} + (exponent < 1 ? 1 - exponent : 0);
if (dropped > {wide_fraction} + 1) return (uint16_t)sign;
const uint64_t digits = (magnitude & ((one << {wide_fraction}) - 1)) | (stored > 0 ? one << {wide_fraction} : 0);
uint64_t result = (digits + (one << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
if (exponent > 1) result += (uint64_t)(exponent - 1) << {fraction};
return (uint16_t)(sign | (result < {infinity:#x}u ? result : {infinity:#x}u));)";

}  // namespace

std::string c_half_cast(Scalar from, Scalar to) {
  if (from == Scalar::f16) return on_arm_fpu(kArmFromF16, kFromF16);
  if (from == Scalar::bf16) return std::string(kFromBf16);
  if (from == Scalar::f32) return to == Scalar::f16 ? on_arm_fpu(kArmToF16, kF32ToF16) : std::string(kF32ToBf16);
  const FloatFormat wide = format_of(from);
  const FloatFormat half = format_of(to);
  return fmt::format(fmt::runtime(kFromF64), fmt::arg("wide_infinity", wide.infinity()),
                     fmt::arg("wide_fraction", wide.fraction_bits), fmt::arg("rebias", wide.bias() - half.bias()),
                     fmt::arg("dropped", wide.fraction_bits - half.fraction_bits),
                     fmt::arg("fraction", half.fraction_bits), fmt::arg("infinity", half.infinity()),
                     fmt::arg("nan", half.infinity() | 1U << (half.fraction_bits - 1)));
}

}  // namespace weir

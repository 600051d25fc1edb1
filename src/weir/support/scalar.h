// Element types, and one value of any of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "weir/support/sizes.h"

namespace weir {

enum class Scalar : uint8_t { boolean, i8, u8, i16, i32, i64, f32, f64 };

// The type that goes with a value says which member is set. An f32 is held exactly, as a double.
union Value {
  int64_t integer = 0;
  double real;
};

constexpr bool is_float(Scalar type) { return type == Scalar::f32 || type == Scalar::f64; }
Bytes size_of(Scalar type);

// The range of an integer type.
int64_t lowest(Scalar type);
int64_t highest(Scalar type);

std::string_view name_of(Scalar type);     // "f32", "bool"
std::string_view numpy_name(Scalar type);  // "float32", "bool"
std::optional<Scalar> scalar_named(std::string_view name);

}  // namespace weir

#include "weir/ir/arithmetic.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "weir/support/error.h"
#include "weir/support/half.h"

namespace weir {
namespace {

int64_t wrap(Scalar type, uint64_t bits) {
  switch (type) {
    case Scalar::boolean: return bits != 0 ? 1 : 0;
    case Scalar::i8: return static_cast<int8_t>(bits);
    case Scalar::u8: return static_cast<uint8_t>(bits);
    case Scalar::i16: return static_cast<int16_t>(bits);
    case Scalar::u16: return static_cast<uint16_t>(bits);
    case Scalar::i32: return static_cast<int32_t>(bits);
    case Scalar::u32: return static_cast<uint32_t>(bits);
    default: return static_cast<int64_t>(bits);
  }
}

// Unsigned, so that the result wraps.
[[gnu::always_inline]] inline uint64_t on_integers(Op op, int64_t bits, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const auto count = [&] { return static_cast<int>(std::clamp<int64_t>(b, 0, bits - 1)); };
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return b == 0 || b == -1 ? x * y : floor_div(a, b);
    case Op::mod: return b == 0 || b == -1 ? 0 : floor_mod(a, b);
    case Op::quotient: return b == 0 || b == -1 ? x * y : a / b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shift_left: return x << count();
    case Op::shift_right: return a >> count();
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::logical_not: return x ^ 1;
    case Op::negate: return -x;
    case Op::abs: return a < 0 ? -x : x;
    case Op::leading_zeros: return std::countl_zero(static_cast<uint32_t>(a));
    case Op::mul_high: return mul_high(static_cast<int32_t>(a), static_cast<int32_t>(b));
    case Op::shift_round: return shift_round(static_cast<int32_t>(a), count());
    default: ensure(false, "the operation takes integers"); return 0;
  }
}

// Where the top bit is a digit and not a sign.
uint64_t on_u64(Op op, uint64_t x, uint64_t y) {
  switch (op) {
    case Op::div:
    case Op::quotient: return y == 0 ? 0 : x / y;
    case Op::mod: return y == 0 ? 0 : x % y;
    case Op::min: return std::min(x, y);
    case Op::max: return std::max(x, y);
    case Op::shift_right: return x >> std::min<uint64_t>(y, 63);
    case Op::abs: return x;
    default: return on_integers(op, 64, static_cast<int64_t>(x), static_cast<int64_t>(y));
  }
}

template <typename Real>
Real on_floats(Op op, std::span<const Value> args) {
  const auto a = static_cast<Real>(args.front().real);
  const auto b = static_cast<Real>(args.back().real);
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::min: return a < b ? a : b;
    case Op::max: return a > b ? a : b;
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::ceil: return std::ceil(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::log1p: return std::log1p(a);
    case Op::expm1: return std::expm1(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tan: return std::tan(a);
    case Op::asin: return std::asin(a);
    case Op::acos: return std::acos(a);
    case Op::atan: return std::atan(a);
    case Op::sinh: return std::sinh(a);
    case Op::cosh: return std::cosh(a);
    case Op::asinh: return std::asinh(a);
    case Op::acosh: return std::acosh(a);
    case Op::atanh: return std::atanh(a);
    case Op::atan2: return std::atan2(a, b);
    case Op::fmod: return std::fmod(a, b);
    case Op::pow: return std::pow(a, b);
    case Op::fma: return std::fma(a, static_cast<Real>(args[1].real), b);
    default: ensure(false, "the operation takes floats"); return 0;
  }
}

template <typename Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    default: return a <= b;
  }
}

Value from_float(Scalar to, double a) {
  if (is_half(to)) return {.real = half_value(to, half_bits(to, a))};
  if (is_float(to)) return {.real = to == Scalar::f32 ? static_cast<float>(a) : a};
  if (to == Scalar::boolean) return {a != 0 ? 1 : 0};
  if (std::isnan(a)) return {0};
  if (a >= to_double(to, highest_value(to))) return highest_value(to);
  if (to == Scalar::u64 && a > 0) return {static_cast<int64_t>(static_cast<uint64_t>(a))};
  return {a <= static_cast<double>(lowest(to)) ? lowest(to) : static_cast<int64_t>(a)};
}

template <typename Integer>
Value from_integer(Scalar to, Integer a) {
  if (!is_float(to)) return {wrap(to, a)};
  return from_float(to, to == Scalar::f64 ? static_cast<double>(a) : static_cast<float>(a));
}

constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::less_equal; }

Value compute_on_u64(Op op, Scalar result, uint64_t a, uint64_t b) {
  if (op == Op::cast) return from_integer(result, a);
  if (op == Op::saturate) return {wrap(result, std::min<uint64_t>(a, highest_value(result).integer))};
  if (is_comparison(op)) return {compare(op, a, b) ? 1 : 0};
  return {wrap(result, on_u64(op, a, b))};
}

// With the operation fixed, each choice but the loop's is made outside it. Returns whether `op` is that operation.
template <Op kOp>
bool each_integer_of(Op op, Scalar result, Scalar operand, const Value* a, const Value* b, std::span<Value> out) {
  if (op != kOp) return false;
  const int64_t bits = 8 * size_of(operand);
  const uint64_t mask = result == Scalar::boolean ? 1 : UINT64_MAX >> (64 - 8 * size_of(result));
  const uint64_t sign = is_unsigned(result) ? 0 : mask / 2 + 1;
  for (size_t i = 0; i < out.size(); ++i) {
    const uint64_t wide = kOp == Op::cast      ? a[i].integer
                          : is_comparison(kOp) ? static_cast<uint64_t>(compare(kOp, a[i].integer, b[i].integer))
                                               : on_integers(kOp, bits, a[i].integer, b[i].integer);
    out[i].integer = static_cast<int64_t>(((wide & mask) ^ sign) - sign);
  }
  return true;
}

template <Op... kOps>
bool each_integer(Op op, Scalar result, Scalar operand, const Value* a, const Value* b, std::span<Value> out) {
  return (each_integer_of<kOps>(op, result, operand, a, b, out) || ...);
}

// Packing and folding weights is mostly these. Returns whether the operation is among them.
bool each_common(Op op, Scalar result, Scalar operand, const Value* a, const Value* b, std::span<Value> out) {
  const auto each_f32 = [&](auto operation) {
    for (size_t i = 0; i < out.size(); ++i) out[i].real = operation(a[i], b[i]);
    return true;
  };
  const auto narrow = [](Value value) { return static_cast<float>(value.real); };
  if (operand == Scalar::u64 || (op == Op::cast && result == Scalar::boolean)) return false;
  if (!is_float(operand) && !is_float(result)) {
    return each_integer<Op::add, Op::sub, Op::mul, Op::div, Op::mod, Op::min, Op::max, Op::shift_left, Op::shift_right,
                        Op::bit_and, Op::bit_or, Op::bit_xor, Op::equal, Op::not_equal, Op::less, Op::less_equal,
                        Op::cast>(op, result, operand, a, b, out);
  }
  if (result != Scalar::f32) return false;
  if (!is_float(operand)) return each_f32([](Value x, Value) { return static_cast<float>(x.integer); });
  switch (op) {
    case Op::cast: return each_f32([&](Value x, Value) { return narrow(x); });
    case Op::add: return each_f32([&](Value x, Value y) { return narrow(x) + narrow(y); });
    case Op::sub: return each_f32([&](Value x, Value y) { return narrow(x) - narrow(y); });
    case Op::mul: return each_f32([&](Value x, Value y) { return narrow(x) * narrow(y); });
    default: return false;
  }
}

}  // namespace

bool is_arithmetic(Op op) { return op >= Op::add && op <= Op::saturate && op != Op::select; }

Value compute(Op op, Scalar result, Scalar operand, std::span<const Value> args) {
  const Value a = args.front();
  const Value b = args.back();
  if (operand == Scalar::u64) return compute_on_u64(op, result, a.integer, b.integer);
  const bool real = is_float(operand);
  if (op == Op::cast) return real ? from_float(result, a.real) : from_integer(result, a.integer);
  if (op == Op::saturate) return {std::clamp(a.integer, lowest(result), highest(result))};
  if (is_comparison(op)) {
    return {(real ? compare(op, a.real, b.real) : compare(op, a.integer, b.integer)) ? 1 : 0};
  }
  if (!real) return {wrap(result, on_integers(op, 8 * size_of(operand), a.integer, b.integer))};
  return {.real = operand == Scalar::f32 ? on_floats<float>(op, args) : on_floats<double>(op, args)};
}

void compute_each(Op op, Scalar result, Scalar operand, std::span<const Value* const> args, std::span<Value> out) {
  if (each_common(op, result, operand, args.front(), args.back(), out)) return;
  std::array<Value, 3> lane{};
  for (size_t i = 0; i < out.size(); ++i) {
    for (size_t k = 0; k < args.size(); ++k) lane[k] = args[k][i];
    out[i] = compute(op, result, operand, {lane.data(), args.size()});
  }
}

int32_t mul_high(int32_t a, int32_t b) {
  return static_cast<int32_t>(std::min<int64_t>((int64_t{a} * b + (1 << 30)) >> 31, INT32_MAX));
}

int32_t shift_round(int32_t a, int shift) {
  const int64_t magnitude = (std::abs(int64_t{a}) + (int64_t{1} << shift >> 1)) >> shift;
  return static_cast<int32_t>(a < 0 ? -magnitude : magnitude);
}

}  // namespace weir
